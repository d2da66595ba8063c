// Replays and minimizes a bundle's sequence: its calls together, on their streams and in their
// graphs.
#pragma once

#include "proto/read/bundle.h"
#include "replay/lab/lab.h"

namespace gemmrepro {

// Its outcome has `event_in_sequence`.
pb::Outcome ReplaySequence(Lab& lab, const Bundle& bundle);

// The bundle with only those actions, and those calls, without which it does not fail as `seen`.
// It has no operands.
Bundle MinimizeSequence(Lab& lab, const Bundle& bundle, const pb::Outcome& seen,
                        double budget_seconds);

}  // namespace gemmrepro
