// Finds the sizes of a recorded program that vary, such as its count of tokens.
//
// Calls that differ in one size alone are a family. But a model's layers differ in their widths
// too. Time tells the two apart: a width keeps coming back in new calls, beside the other widths,
// while one count of tokens has made all its new calls before the next appears.
#pragma once

#include <string>
#include <vector>

#include "core/case/case.h"
#include "replay/search/hunt/hunt.pb.h"

namespace gemmrepro {

struct RecordedCall {
  Case subject;
  int64_t sequence = 0;  // Of its first time.
};

struct SweepWishes {
  // Each is m, n, k, batch, or a value that the size had. With none, those that varied.
  std::vector<std::string> sizes;
  // "FIRST-LAST" or "FIRST-LAST:STEP". With none, from 1 to the power of two above what was seen.
  std::string range;
};

// Throws Error where there is nothing to sweep, and for a wish that it does not understand.
pb::HuntPlan PlanSweep(const std::vector<RecordedCall>& calls, const SweepWishes& wishes);

}  // namespace gemmrepro
