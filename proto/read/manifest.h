#pragma once

#include "core/case/case.h"
#include "proto/bundle.pb.h"

namespace gemmrepro {

// The manifest's calls, a step for each event. Throws Error if the manifest cannot be worked with.
// A call that cuBLAS would refuse is sound.
Case ReadCase(const pb::Manifest& manifest);

}  // namespace gemmrepro
