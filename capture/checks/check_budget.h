// Which calls get a check of their own data. Safe from any thread, and with no lock: two threads
// may both take the last of it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/call/number.h"

namespace gemmrepro {

// `share` is the part of the time that checks may take. At 1 every call is checked.
class CheckBudget {
 public:
  bool IsDue(double share, int64_t now_ms) {
    if (share >= 1) return true;
    if (share <= 0 || static_cast<double>(now_ms) < due_ms_.load(std::memory_order_relaxed))
      return false;
    return calls_to_skip_.load(std::memory_order_relaxed) <= 0 || --calls_to_skip_ < 0;
  }

  void Spend(double share, int64_t now_ms, double seconds) {
    if (share >= 1 || share <= 0) return;
    const auto now = static_cast<double>(now_ms);
    const double due = std::max(due_ms_.load(), now - kSavedMilliseconds) + 1000 * seconds / share;
    due_ms_ = due;
    // Or the next check would mostly fall on the first call after the host has waited for the GPU.
    if (due > now) calls_to_skip_ = static_cast<int>(Mix(BitCast<uint64_t>(due)) % kMostSkipped);
  }

 private:
  // A process starts with the budget of this much time, and can save up no more.
  static constexpr double kSavedMilliseconds = 4000;
  static constexpr int kMostSkipped = 64;

  std::atomic<double> due_ms_ = -kSavedMilliseconds;
  std::atomic<int> calls_to_skip_ = 0;
};

}  // namespace gemmrepro
