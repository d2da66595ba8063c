#pragma once

#include <google/protobuf/message_lite.h>

#include <mutex>
#include <string>

#include "core/base/file.h"

namespace gemmrepro {

// Messages over a socket, each after its length.
class Channel {
 public:
  enum class Received : uint8_t { kMessage, kClosed, kNothingYet };

  explicit Channel(File socket) : socket_(std::move(socket)) {}

  // False if the other end is gone. Safe from any thread.
  bool Send(const google::protobuf::MessageLite& message);
  // Waits up to `seconds`, or until a signal arrives.
  Received Receive(google::protobuf::MessageLite& message, double seconds);

 private:
  File socket_;
  std::mutex send_mutex_;
  std::string buffer_;
  size_t consumed_ = 0;
};

}  // namespace gemmrepro
