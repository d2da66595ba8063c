// What the library does so that its host does not notice it.
#pragma once

#include <cerrno>
#include <csignal>
#include <exception>
#include <string_view>

#include "capture/engine/spare_stack.h"

namespace gemmrepro {

// Marks this thread as inside the library. cuBLAS calls made meanwhile, by cuBLAS itself or by a
// check, are only forwarded.
class InLibrary {
 public:
  InLibrary() { ++depth; }
  InLibrary(const InLibrary&) = delete;
  InLibrary& operator=(const InLibrary&) = delete;
  ~InLibrary() { --depth; }

  static bool OnThisThread() { return depth > 0; }

 private:
  static inline thread_local int depth __attribute__((tls_model("initial-exec"))) = 0;
};

class KeptErrno {
 public:
  KeptErrno() = default;
  KeptErrno(const KeptErrno&) = delete;
  KeptErrno& operator=(const KeptErrno&) = delete;
  ~KeptErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

// While it lives, a write to a closed pipe or past the file size limit fails and kills nothing,
// and the thread cannot be cancelled. It restores errno.
class Shield {
 public:
  Shield();
  Shield(const Shield&) = delete;
  Shield& operator=(const Shield&) = delete;
  ~Shield();

 private:
  KeptErrno errno_;
  sigset_t mask_{};
  sigset_t pending_{};
  int cancel_state_ = 0;
};

// As the library is loaded: notes which file stderr is, and which `record` is there.
void NoteSurroundings() noexcept;
// Tells `record`, and remembers the last few. Safe in a signal handler.
void NoteKilledChild(int pid, int signal) noexcept;
// Tells `record` of a signal to a process, or to the group -`pid`. Safe in a signal handler.
void NoteStopRequest(int pid) noexcept;
// 0 where that is not known.
int SignalThatKilled(int pid) noexcept;

// One line on stderr. A program may have closed that, and opened its data under the same number.
// So if stderr is neither the file that it was nor a terminal, the line goes through `record`.
void Say(std::string_view message) noexcept;
// Says the library's first failure of its own, and no later one.
[[gnu::cold, gnu::noinline]] void SayTrouble(std::string_view message) noexcept;

// Runs the library's own work, and returns whether it did not fail. It leaves errno alone, and
// takes little of a small stack.
template <class Work>
bool Guarded(const Work& work) noexcept {
  const KeptErrno kept;
  bool succeeded = false;
  WithStackRoom([&] {
    try {
      work();
      succeeded = true;
    } catch (const std::exception& error) {
      SayTrouble(error.what());
    }
  });
  return succeeded;
}

}  // namespace gemmrepro
