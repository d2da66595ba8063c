// Finds which of its traits a failing call needs, under the algorithm that failed.
//
// It starts from the call with every trait taken away, which mostly passes, and gives them back in
// order until it fails. The last one given back is needed. With that one kept, the search repeats
// among the earlier ones, until the call fails with only those that are kept.
//
// Taking traits away from the failing call one by one would find the same, but nearly each of
// those trials would fail, and a fault costs a worker. Here one fails for each trait needed.
#pragma once

#include "core/case/traits.h"
#include "replay/search/confirm.h"

namespace gemmrepro {

struct Isolated {
  Case subject;  // It fails by itself, and has few traits besides.
  pb::Outcome outcome;
  Traits needs;
};

// Of a subject that fails as `seen` says. `coverage` is used where the failure shows with it.
Isolated Isolate(Experiment& experiment, const Confirmation& seen, Coverage coverage);

// Whether the subject stops failing in that way without any one of these traits.
bool NeedsAll(Experiment& experiment, const pb::Outcome& failure, Traits traits, Coverage coverage);

}  // namespace gemmrepro
