// What a sweep has found, as rules for `record --rules`.
#pragma once

#include "capture/options/guard_rules.h"
#include "replay/search/hunt/hunt.pb.h"

namespace gemmrepro {

// One for each call that failed: at the sizes at which it did, avoid the algorithms that did.
GuardRules RulesOfSweep(const pb::HuntState& state);

}  // namespace gemmrepro
