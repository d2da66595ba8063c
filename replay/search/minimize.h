#pragma once

#include <string>
#include <vector>

#include "replay/search/confirm.h"

namespace gemmrepro {

struct Minimized {
  Bundle bundle;
  std::vector<std::string> changes;
};

// The smallest and plainest call that fails as Confirm() has just seen it fail.
Minimized Minimize(Experiment& experiment, const Confirmation& seen, double budget_seconds);

}  // namespace gemmrepro
