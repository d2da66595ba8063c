#pragma once

#include "core/case/case.h"
#include "core/case/traits.h"

namespace gemmrepro {

// The subject without that trait. It keeps the others as far as it can, but loses those that imply
// this one. It may be invalid, and may even still have the trait.
Case WithoutTrait(Case subject, Trait trait);

}  // namespace gemmrepro
