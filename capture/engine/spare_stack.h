// A program may call cuBLAS from a thread or a fiber whose stack is only a few pages. The library's
// own work then moves to a spare stack. The program's call never does.
#pragma once

#include <cstdint>

namespace gemmrepro {

// Where the stack pointer may be for the library's work to fit below it. Empty until it is known.
struct RoomyRange {
  uintptr_t low = 0;
  uintptr_t size = 0;

  bool Holds(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - low < size;
  }
};
inline thread_local RoomyRange roomy_range __attribute__((tls_model("initial-exec")));

// The slow way, for where the range is not known yet or does not hold.
[[gnu::cold, gnu::noinline]] void FindStackRoom(void (*work)(const void*),
                                                const void* argument) noexcept;

// `work` must not throw.
template <class Work>
void WithStackRoom(const Work& work) noexcept {
  if (roomy_range.Holds(__builtin_frame_address(0))) return work();
  FindStackRoom([](const void* passed) { (*static_cast<const Work*>(passed))(); }, &work);
}

}  // namespace gemmrepro
