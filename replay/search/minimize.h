#pragma once

#include <string>
#include <vector>

#include "replay/search/experiment.h"

namespace gemmrepro {

struct Minimized {
  Bundle bundle;
  std::vector<std::string> changes;
};

// The smallest and plainest call that fails as `baseline` does, which the experiment's Baseline()
// has just returned.
Minimized Minimize(Experiment& experiment, const pb::Outcome& baseline, double budget_seconds);

}  // namespace gemmrepro
