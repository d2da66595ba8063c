#pragma once

#include <optional>
#include <vector>

#include "core/call/call.h"
#include "replay/report/report.pb.h"

namespace gemmrepro {

// NVIDIA's published issues for this version of cuBLAS and this GPU.
std::vector<pb::KnownBug> KnownBugsOf(int version, int capability);
// The one among them that the failure fits.
std::optional<pb::KnownBug> MatchKnownBug(const Call& call, const pb::Outcome& outcome, int version,
                                          int capability);

}  // namespace gemmrepro
