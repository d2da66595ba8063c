// The words for what the stored operands of two bundles show.
#pragma once

#include <string>
#include <vector>

#include "replay/report/document.h"

namespace gemmrepro {

// The answer in a few sentences. Empty where D was not compared.
std::string OperandsHeadline(const pb::OperandComparison& comparison);
std::vector<Section> OperandSections(const pb::OperandComparison& comparison);
bool AnyOperandDiffers(const pb::OperandComparison& comparison);

}  // namespace gemmrepro
