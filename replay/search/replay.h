#pragma once

#include "replay/report/report.pb.h"
#include "replay/search/experiment.h"

namespace gemmrepro {

inline constexpr int kExitPassed = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitUndecided = 125;

int ExitCodeOf(const pb::Outcome& outcome);
// Notes the lab's machine in the report, and how it differs from the recorded one.
void NoteMachine(Lab& lab, pb::Report& report);
// Runs the bundle's calls in order, `repeat` times each, up to the first that fails, and makes the
// report about that one. With no GPU it checks the arguments and any stored output.
void Replay(Lab& lab, const Bundle& bundle, int repeat, pb::Report& report);

}  // namespace gemmrepro
