#pragma once

#include <vector>

#include "replay/search/confirm.h"

namespace gemmrepro {

// One way in which the minimized call is plainer than the original, besides being smaller.
struct Simplification {
  enum class Kind : uint8_t {
    kDroppedOperands,
    kCroppedOperands,
    kKeptOneGroup,
    kPinnedAlgorithm,
    kNoGraphCapture,
    kNoEpilogue,
    kNoAliasing,
    kAligned,
    kNoPadding,
    kPlainScalars,
    kDefaultSetting,
  };

  Kind kind;
  // Whichever of these the kind is about.
  Role role{};
  Setting setting{};
  int group = 0;
  Config algorithm{};
};

struct Minimized {
  Case subject;
  pb::Outcome outcome;  // Of its last trial.
  std::vector<Simplification> simplifications;
};

// Writes into a Case what its trial added to it, so that it fails by itself.
Case AsItRan(Case subject, const pb::Outcome& outcome);

// The smallest and plainest call that fails as Confirm() has just seen it fail. Afterwards the
// experiment uses stored data only if the failure needs it.
Minimized Minimize(Experiment& experiment, const Confirmation& seen, double budget_seconds);

}  // namespace gemmrepro
