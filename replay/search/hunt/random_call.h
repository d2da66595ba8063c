#pragma once

#include "core/case/case.h"
#include "replay/search/hunt/dice.h"

namespace gemmrepro {

// A call with no algorithm, in which each choice is made by itself. So it may be invalid.
Case RandomCall(Dice& dice, int64_t largest_side, int sms);

}  // namespace gemmrepro
