#include "capture/journal/inbox_address.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "core/base/text.h"

namespace gemmrepro {

InboxAddress::InboxAddress(uint64_t recorder) {
  if (recorder == 0) return;
  address_.sun_family = AF_UNIX;
  const std::string name = Format("gemmrepro-{:x}", recorder);
  size_ = offsetof(sockaddr_un, sun_path) + 1 + name.copy(&address_.sun_path[1], name.size());
}

bool InboxAddress::Send(const Letter& letter, std::string_view text,
                        int descriptor) const noexcept {
  if (size_ == 0) return false;
  text = text.substr(0, Letter::kMostTextBytes);
  std::array parts = {iovec{const_cast<Letter*>(&letter), sizeof(letter)},
                      iovec{const_cast<char*>(text.data()), text.size()}};
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  if (descriptor >= 0) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
  }
  const int saved = errno;
  const int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const bool sent = line >= 0 && connect(line, address(), size_) == 0 && IsPeerSameUser(line) &&
                    sendmsg(line, &message, MSG_NOSIGNAL) > 0;
  if (line >= 0) close(line);
  errno = saved;
  return sent;
}

bool IsPeerSameUser(int socket) noexcept {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

}  // namespace gemmrepro
