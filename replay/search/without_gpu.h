#pragma once

#include "proto/read/bundle.h"

namespace gemmrepro {

// Judges the output that the bundle holds, on the host. Of a product with more multiply-adds than
// `most_terms`, it takes a lattice of elements. The result is a failure, or else RESULT_NOT_RUN.
pb::Outcome JudgeStoredOutput(const Bundle& bundle, int64_t most_terms);

// What can be said of a bundle's subject with no GPU: that it breaks a rule, that its memory is
// bad, or that its stored output is wrong. Otherwise the result is RESULT_NOT_RUN.
pb::Outcome JudgeWithoutGpu(const Bundle& bundle);

}  // namespace gemmrepro
