// What the driver's hooks tell the caches of the rest of the library.
#pragma once

#include <atomic>
#include <cstdint>

namespace gemmrepro {

struct DriverNews {
  // While this is equal, no memory was freed. That holds only if `sees_frees`.
  std::atomic<uint32_t> memory_epoch;
  // While this is equal, each handle still names the same kernel.
  std::atomic<uint32_t> kernel_epoch;
  std::atomic<bool> sees_frees;
  // Some of the program's calls went around the hooks, or may have.
  std::atomic<bool> has_gaps;
  // Hooks the libraries that were loaded since its last call, and returns whether any needed that.
  std::atomic<bool (*)()> hook_new_libraries;
};

inline constinit DriverNews driver_news{};

}  // namespace gemmrepro
