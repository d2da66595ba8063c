// Words for the batch sizes over which a row keeps its bits.
#pragma once

#include "replay/report/document.h"

namespace gemmrepro {

// A sentence or two for the headline. Empty where no size changes the bits.
std::string InvarianceHeadline(const pb::Invariance& invariance);
// `is_stored` is for findings that a bundle holds, whose lines to paste are a stranger's.
std::vector<Section> InvarianceSections(const pb::Invariance& invariance, bool is_stored);

}  // namespace gemmrepro
