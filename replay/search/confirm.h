#pragma once

#include "replay/search/experiment.h"

namespace gemmrepro {

// Whether the call as recorded fails, and how often.
struct Confirmation {
  pb::Outcome outcome;  // The first failure, if there was one.
  int runs = 0;
  int failures = 0;
  // How often a variation must pass before it counts as passing.
  int runs_to_pass = 1;
  double seconds_per_trial = 0;
};

Confirmation Confirm(Experiment& experiment);

}  // namespace gemmrepro
