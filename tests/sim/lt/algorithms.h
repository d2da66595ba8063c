// The algorithms on offer, and the heuristic that chooses among them.
#pragma once

#include <vector>

#include "tests/sim/lt/problem.h"

namespace sim {

// The algorithm that has the bugs of cuBLAS 13.1 on Hopper, when they are asked for.
constexpr int kHopperAlgo = 66;

// Whether `algo` can run `problem` within the workspace, reductions and alignments of `limits`.
cublasStatus_t CheckAlgo(const Problem& problem, const Algo& algo, const Preference& limits);

uint64_t WorkspaceNeed(const Problem& problem, const Algo& algo);

// Best first.
std::vector<Algo> Heuristic(const Problem& problem, const Preference& limits);

}  // namespace sim
