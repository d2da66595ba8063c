#pragma once

#include "proto/read/queries.h"

namespace gemmrepro {

inline constexpr int kExitPassed = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitUndecided = 125;  // `git bisect run` skips a commit on this.

inline int ExitCodeOf(const pb::Outcome& outcome) {
  if (!IsDecided(outcome)) return kExitUndecided;
  return Passed(outcome) ? kExitPassed : kExitFailed;
}

}  // namespace gemmrepro
