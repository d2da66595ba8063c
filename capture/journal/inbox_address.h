// How a process reaches the `record` that started it: by one message to a local socket. `record`
// then has the process's journal, whatever becomes of the output folder.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <string_view>

namespace gemmrepro {

struct Letter {
  enum class Kind : uint32_t {
    kJournal,      // The descriptor is the process's journal, and the text its path.
    kEnded,        // The process is ending, and leaves its journal to `record`.
    kChildKilled,  // `signal` has killed the process `pid`.
    kStopRequest,  // The process `pid`, or the group -`pid`, is being asked to stop.
    kMadeFolder,   // The run's folder was deleted, and has been made anew.
    kSay,          // The text is for the user, whose stderr the process has given up.
  };

  static constexpr size_t kMostTextBytes = 8192;

  Kind kind = Kind::kJournal;
  int32_t pid = 0;
  int32_t signal = 0;
};

// In the abstract namespace, where a socket has no file to delete or to leave behind.
class InboxAddress {
 public:
  constexpr InboxAddress() = default;
  // With the token 0 there is no `record`, and nothing can be sent.
  explicit InboxAddress(uint64_t recorder);

  // False if `record` is gone, or out of reach. It never waits, leaves errno alone, and is safe in
  // a signal handler.
  bool Send(const Letter& letter, std::string_view text = "", int descriptor = -1) const noexcept;

  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }
  socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{};
  socklen_t size_ = 0;
};

// Anyone may use such a socket, so both ends ask this of the other.
bool IsPeerSameUser(int socket) noexcept;

}  // namespace gemmrepro
