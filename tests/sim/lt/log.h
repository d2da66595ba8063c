// cuBLASLt's logger, of which only level 2 (one line for each launch) has anything to say.
#pragma once

#include "tests/sim/lt/problem.h"

namespace sim {

void LogLaunch(const Launch& launch);

}  // namespace sim
