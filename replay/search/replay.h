#pragma once

#include "replay/lab/trial_results.h"
#include "replay/search/experiment.h"

namespace gemmrepro {

// Runs the bundle's calls in order, `repeat` times each, up to the first that fails. The results
// are about that one. With no GPU it checks the arguments and any stored output.
TrialResults Replay(Lab& lab, const Bundle& bundle, int repeat = 1);

}  // namespace gemmrepro
