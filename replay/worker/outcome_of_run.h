#pragma once

#include "core/run/runner.h"
#include "proto/bundle.pb.h"

namespace gemmrepro {

// Puts what a run has shown into its outcome.
void StoreRun(const RunResult& run, pb::Outcome& outcome);

}  // namespace gemmrepro
