// The verdict on a run that could not load the cuBLAS that it wanted, for `record` and `doctor`.
#pragma once

#include <optional>
#include <string>

#include "replay/diagnose/stack.h"
#include "replay/record/recording.h"

namespace gemmrepro {

// `program` is the file that the run started, and `wait_status` how that ended.
std::optional<StackProblem> CheckForMissingCublas(const Recording& recording,
                                                  const std::string& program, int wait_status);

}  // namespace gemmrepro
