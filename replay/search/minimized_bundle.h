#pragma once

#include "replay/search/minimize.h"

namespace gemmrepro {

// As if the lab had recorded that outcome of one of these calls. It has no source yet.
pb::Manifest ManifestOfFailure(const std::vector<Case>& suspects, const pb::Outcome& outcome,
                               const pb::Hello& lab);

// A bundle of the minimized call, as if the lab had recorded it. `inputs_from` is the original
// bundle if the failure needs its stored inputs, and else null.
Bundle BundleOf(const Minimized& minimized, const pb::Hello& lab, const Bundle* inputs_from);

}  // namespace gemmrepro
