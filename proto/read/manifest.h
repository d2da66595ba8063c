#pragma once

#include "core/case/case.h"
#include "proto/bundle.pb.h"

namespace gemmrepro {

// Throws Error if the manifest cannot be worked with. A call that cuBLAS would refuse is sound.
void Validate(const pb::Manifest& manifest);

// The calls of a valid manifest, a step for each event.
Case ReadCase(const pb::Manifest& manifest);

Sequence ReadSequence(const pb::Manifest& manifest);
void SetSequence(const Sequence& sequence, pb::Manifest& manifest);

// One of them, with buffers of its own. It costs nothing for the other events.
Case ReadStep(const pb::Manifest& manifest, int event);

}  // namespace gemmrepro
