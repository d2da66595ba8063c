// How close a replay on this GPU and library can come to the recorded call.
#pragma once

#include <string>

#include "core/cuda/cublas.h"
#include "replay/protocol/protocol.pb.h"

namespace gemmrepro {

void Substitute(const std::string& what, pb::Outcome& outcome);
void SetImpossible(const std::string& reason, pb::Outcome& outcome);

// Changes what cannot be replayed as it is, and notes each change in the outcome. Throws Impossible
// where this GPU lacks something that the recorded one had.
void Adapt(const Cublas& cublas, int capability, const pb::Batch& batch, Call& call,
           pb::Outcome& outcome);

}  // namespace gemmrepro
