// The state that the phases of Bisect() share.
#pragma once

#include "replay/search/bisect.h"

namespace gemmrepro {

// A change that made the call pass.
struct Cure {
  Change change;
  int effort = 0;
  std::optional<double> seconds_per_call;  // Set once it is proven and timed.
  bool is_refuted = false;
  // It is considered only if an easier one fails on other shapes.
  bool is_a_reserve = false;
};

struct Bisection {
  Experiment& experiment;
  const BisectOptions& options;
  Bisected found;
  std::vector<Cure> cures;
  std::vector<int64_t> workspace_needs;  // Of the algorithms that were tried.
  std::vector<Config> failing_configurations;
  bool some_configuration_passes = false;
  bool memory_is_the_trigger = false;

  int runs_to_pass = 1;  // How often a variation must pass before it counts as passing.
  double seconds_per_trial = 0;
  double deadline = 0;               // Of the phase, on the lab's clock.
  std::optional<double> share_done;  // Of an exhaustive sweep, which has no deadline.

  const Case& subject() const { return experiment.subject(); }
  const pb::Outcome& baseline() const { return found.measured.baseline(); }

  double SecondsLeft() const;
  bool Stopped() const { return experiment.lab().Interrupted() || SecondsLeft() <= 0; }

  // The call with this change, getting its algorithm in the way that the recorded call did.
  Trial TrialOf(const Change& change) const;
  // Repeated as often as a flaky failure needs. A failure wins over a pass.
  pb::Outcome Try(const Trial& trial) { return experiment.TryToFail(trial, runs_to_pass); }
  // The same, but this often even for a failure that seems steady, where trials are quick.
  pb::Outcome TryAtLeast(const Trial& trial, int runs);
  // Tries a variation, notes it as a probe and perhaps as a cure, and returns whether it passed.
  bool Probe(const Variation& variation);
};

// Whether the heuristic picks the very algorithm that the call names, by the call's own outcome.
bool HeuristicChose(const Specimen& specimen, const pb::Outcome& outcome);

// Returns whether the call passes once its memory is sound.
bool ProbeMemory(Bisection& bisection);
void SweepAlgorithms(Bisection& bisection);
void SweepWorkspace(Bisection& bisection);
void SweepBatchSizes(Bisection& bisection);
void ProbeLibraries(Bisection& bisection);
void ProbeVariations(Bisection& bisection);
void ChooseWorkaround(Bisection& bisection);

}  // namespace gemmrepro
