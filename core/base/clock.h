#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace gemmrepro {

// Seconds on a clock that never steps.
inline double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The same clock, good to a few milliseconds and cheap enough for every call.
inline int64_t CoarseMilliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace gemmrepro
