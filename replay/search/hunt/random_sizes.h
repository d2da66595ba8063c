// The sizes of random calls. Kernels go wrong at their edges, so these favour 1, the neighbours of
// powers of two, and what leaves a remainder against a tile or against a split of k.
#pragma once

#include "core/call/spec.h"
#include "replay/search/hunt/dice.h"

namespace gemmrepro {

// m, n and k are multiples of `grain`, and about `most` at the most. At most one of the four sizes
// is long, so that the call is cheap.
Size RandomSize(Dice& dice, int64_t most, int64_t grain, bool is_batched);

}  // namespace gemmrepro
