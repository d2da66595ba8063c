// The entry points and types of random calls.
#pragma once

#include "core/case/case.h"
#include "replay/search/hunt/dice.h"

namespace gemmrepro {

struct CallTypes {
  int a, b, c, d, compute, scale;
};

Entry RandomEntry(Dice& dice);
// Those that the entry point can pass. The ones that programs use most are the likeliest.
CallTypes RandomTypes(Dice& dice, Entry entry);

}  // namespace gemmrepro
