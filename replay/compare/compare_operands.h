#pragma once

#include "proto/read/bundle.h"
#include "replay/compare/comparison.pb.h"

namespace gemmrepro {

// Compares what two bundles store, element by element, whatever their layouts and types. It needs
// no GPU. Operands that are missing, damaged or too large give a comparison that says so.
pb::OperandComparison CompareOperands(const Bundle& first, const Bundle& second);

}  // namespace gemmrepro
