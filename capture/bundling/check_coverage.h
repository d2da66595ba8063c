// What the checks of a run have covered, and what they have not.
#pragma once

#include <string>
#include <vector>

#include "capture/bundling/account.h"
#include "capture/options/options.h"

namespace gemmrepro {

struct Unchecked {
  const char* kind;  // docs/cluster.md lists them.
  int64_t count;
  std::string reason;
};

// None has a count of 0.
std::vector<Unchecked> UncheckedIn(const Account& account, const Options& options);
// How many calls were checked and how, and then those. Empty where no check was on.
std::vector<std::string> CoverageLines(const Account& account, const Options& options);

}  // namespace gemmrepro
