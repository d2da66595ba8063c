// `bisect`: finds what triggers a failure, and a change that avoids it. Its phases, in order:
//
//   1. Confirm the failure, and learn how flaky it is (confirm.cc).
//   2. If a buffer is too short or in the wrong memory, mend that. If the call then passes, that
//      was the trigger, and steps 3 to 7 are left out (memory_probes.cc).
//   3. See whether unrelated calls fail too, and the call on another GPU. If the failure ignores
//      the call, the search ends (gpu_check.cc).
//   4. Find which terms a wrong result has lost (miscounted_terms.cc).
//   5. Find which algorithm configurations fail (algorithm_sweep.cc, logic/).
//   6. Find which workspace sizes fail (workspace_sweep.cc).
//   7. Try every other change, one at a time (probes.cc, variations.cc). Where each failure ends a
//      worker, this comes before step 5, which would use up the time.
//   8. Of the changes that passed, time the easiest, try it on other shapes, and prove it in a
//      fresh worker (workaround.cc, reach.cc).
//
// A call that is right gets steps 5 and 6, and then a sweep of its batch size (invariance.cc).
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "core/rules/known_bugs.h"
#include "replay/search/experiment.h"
#include "replay/search/logic/rule.h"
#include "replay/search/variations.h"

namespace gemmrepro {

// The call of another bundle, which the workaround is to cure too, or at least leave right.
struct Companion {
  std::string name;
  Specimen specimen;
  pb::Outcome outcome;  // With no change.
};

struct BisectOptions {
  // 0 for the default: 8 s, 16 s for a right call, or 30 s where each failure costs a worker.
  double budget_seconds = 0;
  bool exhaustive = false;
  // Other copies of cuBLAS to try, each made when its turn comes.
  std::vector<std::function<std::unique_ptr<Lab>()>> other_libraries;
  std::vector<Companion> companions;
  // The phase, the share done and the seconds left.
  std::function<void(std::string_view, double, double)> progress;
};

// The call with one change, and what it did.
struct Probe {
  Change change;
  pb::Outcome outcome;
};

// How far beyond the one call a cure holds.
struct Reach {
  bool holds_for_neighbours = false;
  int64_t shapes_tried = 0;
  std::optional<Size> still_fails;
  std::vector<std::string> not_cured;  // The companions that fail with it.
};

// The alignment of a leading dimension is the trigger.
struct LayoutTrigger {
  Role role;
  std::vector<Role> better_aligned;  // The call also passes once one of these is as badly aligned.
};

struct Workaround {
  Change change;
  Reach reach;
  double seconds_per_call = 0;
  double slowdown = 0;  // Against the failing call; 0 where that cannot be timed.
};

// A change under which a row has the same bits at every batch size that was tried.
struct InvariantCure {
  Change change;
  std::map<int64_t, double> slowdowns;  // By size.
  int64_t every_size_through = 0;
  int64_t sizes_tried = 0;
};

struct Invariance {
  pb::Invariance measured;           // With no cures.
  std::vector<InvariantCure> cures;  // The fastest first.
};

// Something that the search did not try.
struct Omission {
  enum class Kind : uint8_t {
    kAllButMemory,
    kAllSinceTheCallIsIgnored,
    kAlgorithmsOfGroupedCall,
    kAlgorithmsNotListed,
    kAlgorithmsNeedingMoreWorkspace,
    kAlgorithmsForLackOfTime,
    kWorkspaceCannotBeSet,
    kWorkspacesForLackOfTime,
    kChangesForLackOfTime,
    kLibraryDidNotStart,
    kBatchSizes,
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
  std::optional<LayoutTrigger> layout_trigger;
  int other_failing_bundles = 0;
  std::optional<Workaround> workaround;
  std::optional<Config> passing_algorithm;  // Of a call that fails: the nearest that does not.
  std::optional<Invariance> invariance;
  int cublas_version = 0;
  const KnownBug* known_bug = nullptr;
  std::vector<Omission> omissions;
};

Bisected Bisect(Experiment& experiment, const BisectOptions& options);

}  // namespace gemmrepro
