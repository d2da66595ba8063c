// What a bisection has found, as a rule for `record --rules`.
#pragma once

#include "capture/options/guard_rules.h"
#include "replay/search/bisect.h"

namespace gemmrepro {

// One that is still empty, for that GPU and for that release of cuBLAS with its patches.
GuardRule RuleForRelease(int capability, int cublas_version);

// It names the one call that was tried, or for a right call all its batch sizes. Throws Error, with
// the reason, where no choice of algorithm was seen to be the cure.
GuardRule RuleForGuard(const Bisected& found, const Call& call);

}  // namespace gemmrepro
