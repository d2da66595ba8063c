// Words for the error of a right call, and for the switches that make it smaller.
#pragma once

#include "replay/lab/trial_results.h"
#include "replay/report/document.h"

namespace gemmrepro {

pb::Precision PrecisionInWords(const Precision& precision, const pb::Manifest& manifest);
// A sentence for the headline. Empty where no loss was found.
std::string PrecisionHeadline(const pb::Precision& precision);
Section PrecisionSection(const pb::Precision& precision);

}  // namespace gemmrepro
