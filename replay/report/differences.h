#pragma once

#include <vector>

#include "proto/read/bundle.h"
#include "replay/report/report.pb.h"

namespace gemmrepro {

// Those that matter most to a GEMM come first.
std::vector<pb::Difference> EnvironmentDifferences(const pb::Environment& first, int first_version,
                                                   const pb::Environment& second,
                                                   int second_version);
// Of the manifests' subjects.
std::vector<pb::Difference> DifferencesOfCallsAndMachines(const pb::Manifest& first,
                                                          const pb::Manifest& second);
// In outcome, call, named algorithm and environment, of the bundles' subjects.
std::vector<pb::Difference> BundleDifferences(const Bundle& first, const Bundle& second);

}  // namespace gemmrepro
