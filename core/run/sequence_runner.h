// Runs the steps of a Case together, as its sequence says.
//
// Each call gets operands and exact data of its own, so that each can be judged. They share only
// what the failure may be about: workspaces, and outputs that two of them write with nothing to
// order them. A race shows only if the calls meet on the GPU, and a small one ends before the host
// has launched the next. So the streams are held back until all is queued, and the run is repeated
// with either side held back longer.
#pragma once

#include <map>

#include "core/run/runner.h"

namespace gemmrepro {

struct SequenceResult {
  RunResult run;
  std::optional<uint32_t> step;  // The one that failed, where that is known.
};

// `steps` has a Case for each step that the sequence calls, as it is to run here. Throws Impossible
// or CudaError for a failure that is not the calls' own.
SequenceResult RunSequence(Launcher& launcher, const Case& all,
                           const std::map<uint32_t, Case>& steps, const RunSupport& support);

}  // namespace gemmrepro
