#pragma once

#include <optional>
#include <vector>

#include "proto/read/bundle.h"
#include "replay/compare/windows.h"
#include "replay/report/report.pb.h"

namespace gemmrepro {

// Those that matter most to a GEMM come first.
std::vector<pb::Difference> EnvironmentDifferences(const pb::Environment& first, int first_version,
                                                   const pb::Environment& second,
                                                   int second_version);
// In outcome, call, algorithm and environment, of the bundles' subjects. Unless both algorithms
// that ran are known, those that the calls name are compared.
std::vector<pb::Difference> BundleDifferences(
    const Bundle& first, const Bundle& second,
    const std::optional<Both<pb::Algorithm>>& algorithms_that_ran);

}  // namespace gemmrepro
