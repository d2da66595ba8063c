#pragma once

#include <vector>

#include "replay/search/bisection.h"

namespace gemmrepro {

// The call with one thing changed, in every way that is worth a trial. The likeliest come first.
// One with no text to paste is evidence only.
std::vector<Remedy> VariationsOf(const Bisection& bisection);

}  // namespace gemmrepro
