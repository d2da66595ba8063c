#pragma once

#include <vector>

#include "replay/report/report.pb.h"

namespace gemmrepro {

// Those that matter most to a GEMM come first.
std::vector<pb::Difference> EnvironmentDifferences(const pb::Environment& first, int first_version,
                                                   const pb::Environment& second,
                                                   int second_version);
// In outcome, call, algorithm and environment, of the bundles' subjects.
std::vector<pb::Difference> BundleDifferences(const pb::Manifest& first,
                                              const pb::Manifest& second);

}  // namespace gemmrepro
