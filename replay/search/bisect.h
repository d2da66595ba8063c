// `bisect`: finds what triggers a failure, and a change that avoids it. Its phases, in order:
//
//   1. Confirm the failure, and learn how flaky it is (confirm.cc).
//   2. If a buffer is too short or in the wrong memory, mend that. If the call then passes, that
//      was the trigger, and steps 3 to 5 are left out (memory_probes.cc).
//   3. Find which algorithm configurations fail (algorithm_sweep.cc, logic/).
//   4. Find which workspace sizes fail (workspace_sweep.cc).
//   5. Try every other change, one at a time (probes.cc, variations.cc).
//   6. Of the changes that passed, time the easiest, and prove it in a fresh worker
//   (workaround.cc).
#pragma once

#include <functional>
#include <memory>

#include "core/rules/known_bugs.h"
#include "replay/search/experiment.h"
#include "replay/search/logic/rule.h"
#include "replay/search/variations.h"

namespace gemmrepro {

struct BisectOptions {
  // 0 for the default: 8 s, or 30 s where each failure costs a worker.
  double budget_seconds = 0;
  bool exhaustive = false;
  // Other copies of cuBLAS to try, each made when its turn comes.
  std::vector<std::function<std::unique_ptr<Lab>()>> other_libraries;
  // The phase, the share done and the seconds left.
  std::function<void(std::string_view, double, double)> progress;
};

// The call with one change, and what it did.
struct Probe {
  Change change;
  pb::Outcome outcome;
};

struct Workaround {
  Change change;
  double seconds_per_call = 0;
  double slowdown = 0;  // Against the failing call; 0 where that cannot be timed.
};

// Something that the search did not try.
struct Omission {
  enum class Kind : uint8_t {
    kAllButMemory,
    kAlgorithmsOfGroupedCall,
    kAlgorithmsNotListed,
    kAlgorithmsNeedingMoreWorkspace,
    kAlgorithmsForLackOfTime,
    kWorkspaceCannotBeSet,
    kWorkspacesForLackOfTime,
    kChangesForLackOfTime,
    kLibraryDidNotStart,
  };

  Kind kind;
  std::string obstacle;    // As the lab gave it.
  std::vector<Axis> axes;  // Of the changes.
};

// What a bisection found. The report adds the words, to make the schema's whole Findings.
struct Bisected {
  pb::Findings measured;  // Only its outcomes and numbers.
  Circumstances circumstances;
  std::optional<Rule> rule;  // Which algorithm configurations fail.
  std::vector<Probe> probes;
  std::optional<Workaround> workaround;
  const KnownBug* known_bug = nullptr;
  std::vector<Omission> omissions;
};

Bisected Bisect(Experiment& experiment, const BisectOptions& options);

}  // namespace gemmrepro
