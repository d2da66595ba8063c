#include "replay/protocol/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "core/call/number.h"

namespace gemmrepro {

bool Channel::Send(const google::protobuf::MessageLite& message) {
  std::string bytes(sizeof(uint32_t), '\0');
  message.AppendToString(&bytes);
  Write<uint32_t>(bytes.data(), bytes.size() - sizeof(uint32_t));
  const std::lock_guard lock(send_mutex_);
  for (std::string_view rest = bytes; !rest.empty();) {
    const auto sent =
        TEMP_FAILURE_RETRY(send(socket_.descriptor(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    rest.remove_prefix(sent);
  }
  return true;
}

Channel::Received Channel::Receive(google::protobuf::MessageLite& message, double seconds) {
  for (;;) {
    const std::string_view rest = std::string_view(buffer_).substr(consumed_);
    if (rest.size() >= sizeof(uint32_t) &&
        rest.size() - sizeof(uint32_t) >= Read<uint32_t>(rest.data())) {
      const auto size = Read<uint32_t>(rest.data());
      consumed_ += sizeof(size) + size;
      return message.ParseFromArray(rest.data() + sizeof(size), static_cast<int>(size))
                 ? Received::kMessage
                 : Received::kClosed;
    }
    buffer_.erase(0, std::exchange(consumed_, 0));
    pollfd readable{socket_.descriptor(), POLLIN, 0};
    if (poll(&readable, 1, static_cast<int>(seconds * 1000)) <= 0) return Received::kNothingYet;
    std::array<char, 65536> chunk;
    const ssize_t got = read(socket_.descriptor(), chunk.data(), chunk.size());
    if (got <= 0) return Received::kClosed;
    buffer_.append(chunk.data(), got);
  }
}

}  // namespace gemmrepro
