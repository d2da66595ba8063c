#include "replay/record/inbox.h"

#include <array>
#include <cerrno>
#include <cstring>

namespace gemmrepro {
namespace {

// False if the sender has yet to write.
bool ReadLetter(const File& line, std::vector<Delivery>& deliveries) {
  Delivery delivery{.text = std::string(Letter::kMostTextBytes, '\0')};
  std::array parts = {iovec{&delivery.letter, sizeof(Letter)},
                      iovec{delivery.text.data(), delivery.text.size()}};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = parts.data(),
                 .msg_iovlen = parts.size(),
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t got = recvmsg(line.descriptor(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (got < static_cast<ssize_t>(sizeof(Letter))) return got >= 0 || errno != EAGAIN;
  delivery.text.resize(got - sizeof(Letter));
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message);
      header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(header), sizeof(descriptor));
    delivery.file = File(descriptor);
  }
  deliveries.push_back(std::move(delivery));
  return true;
}

}  // namespace

Inbox::Inbox(uint64_t recorder)
    : listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const InboxAddress own(recorder);
  if (bind(listener_.descriptor(), own.address(), own.size()) != 0 ||
      listen(listener_.descriptor(), SOMAXCONN) != 0)
    Close();
}

std::vector<pollfd> Inbox::Sources() const {
  std::vector<pollfd> sources = {{listener_.descriptor(), POLLIN}};
  for (const File& line : lines_) sources.push_back({line.descriptor(), POLLIN});
  return sources;
}

std::vector<Delivery> Inbox::Collect() {
  constexpr size_t kMostAtOnce = 64;  // Each may bring an open file.
  std::vector<Delivery> deliveries;
  std::erase_if(lines_, [&](const File& line) { return ReadLetter(line, deliveries); });
  while (listener_ && deliveries.size() < kMostAtOnce) {
    File line(accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!line) break;
    if (IsPeerSameUser(line.descriptor()) && !ReadLetter(line, deliveries))
      lines_.push_back(std::move(line));
  }
  return deliveries;
}

void Inbox::Close() {
  listener_ = File();
  lines_.clear();
}

}  // namespace gemmrepro
