#pragma once

#include "replay/search/minimize.h"

namespace gemmrepro {

// A bundle of the minimized call, as if the lab had recorded it. `inputs_from` is the original
// bundle if the failure needs its stored inputs, and else null.
Bundle BundleOf(const Minimized& minimized, const pb::Hello& lab, const Bundle* inputs_from);

}  // namespace gemmrepro
