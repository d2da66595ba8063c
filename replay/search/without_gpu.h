#pragma once

#include "proto/read/bundle.h"

namespace gemmrepro {

// What can be said of a bundle's subject with no GPU: that it breaks a rule, that its memory is
// bad, or that its stored output is wrong. Otherwise the result is RESULT_NOT_RUN.
pb::Outcome JudgeWithoutGpu(const Bundle& bundle);

}  // namespace gemmrepro
