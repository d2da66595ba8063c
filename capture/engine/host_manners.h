// What the library does so that its host does not notice it.
#pragma once

#include <cerrno>
#include <csignal>
#include <exception>
#include <string_view>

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

// While it lives, a write to a closed pipe or past the file size limit fails and kills nothing,
// and the thread cannot be cancelled. It restores errno.
class Shield {
 public:
  Shield();
  Shield(const Shield&) = delete;
  Shield& operator=(const Shield&) = delete;
  ~Shield();

 private:
  sigset_t mask_{};
  sigset_t pending_{};
  int cancel_state_ = 0;
  int errno_ = errno;
};

// One line on stderr.
void Say(std::string_view message) noexcept;
// Says the library's first failure of its own, and no later one.
void SayTrouble(std::string_view message) noexcept;

// Runs work that may fail, and returns whether it did not.
template <class Work>
bool Guarded(const Work& work) noexcept {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    SayTrouble(error.what());
    return false;
  }
}

}  // namespace gemmrepro
