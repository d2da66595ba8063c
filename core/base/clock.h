#pragma once

#include <chrono>

namespace gemmrepro {

// Seconds on a clock that never steps.
inline double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace gemmrepro
