// A few small calls that any healthy stack gets right, for `doctor`.
#pragma once

#include <vector>

#include "replay/lab/lab.h"

namespace gemmrepro {

struct SelfTest {
  Case subject;
  pb::Outcome outcome;
};

// Empty for a lab that has no GPU.
std::vector<SelfTest> RunSelfTests(Lab& lab);

}  // namespace gemmrepro
