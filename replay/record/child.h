// Runs the user's command with the capture library preloaded.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace gemmrepro {

using Variables = std::vector<std::pair<std::string, std::string>>;

// The command shares this process's terminal and process group, so Ctrl-C and Ctrl-Z reach it
// directly. Signals sent to this process alone are passed on.
class Child {
 public:
  // Throws CannotRun.
  Child(const std::vector<std::string>& command, const Variables& variables);

  pid_t pid() const { return pid_; }
  // Returns the wait status. `while_ignoring_stop` is called twice a second while the command lives
  // on after it has been told to stop.
  int Wait(const std::function<void()>& while_ignoring_stop);

 private:
  pid_t pid_ = 0;
  sigset_t waited_{};
  sigset_t mask_{};
};

struct CannotRun {
  std::string message;
  int exit_code;  // As a shell's: 127 if it was not found, else 126.
};

// Ends this process as the command ended: with its exit status, or by its signal.
[[noreturn]] void ExitAs(int wait_status);
// The file that the command runs, or nothing.
std::string FindProgram(const std::string& name);

}  // namespace gemmrepro
