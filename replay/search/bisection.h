// The phases of `bisect`, and the state that they share.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "replay/search/experiment.h"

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

pb::Findings Bisect(Experiment& experiment, const BisectOptions& options);

// A change that made the call pass, and how to apply it.
struct Remedy {
  // How hard it is to apply: 0 is a variable, and more needs a change of code.
  int effort = 0;
  std::string axis;
  std::string change;
  std::string paste;
  Call call;
  TryOptions options;
  // Several changes at once, which are tried only if none of them passes alone.
  bool combined = false;
  bool measured_elsewhere = false;
  double seconds_per_call = 0;
};

struct Bisection {
  Experiment& experiment;
  const BisectOptions& options;
  pb::Findings findings;
  std::vector<Remedy> remedies;
  std::vector<int64_t> workspace_needs;
  double start = 0;
  double budget = 0;
  double seconds_per_trial = 0;
  double deadline = 0;  // Of the phase.
  // How often a variation must pass before it counts as passing.
  int runs_to_pass = 1;
  // The heuristic picks the very algorithm that the call names, as it does under a framework.
  bool heuristic_chose = false;
  double done = -1;  // The share of an exhaustive sweep.
  std::string phase;

  const Call& call() const { return experiment.call(); }
  const pb::Outcome& baseline() const { return findings.baseline(); }
  double SecondsLeft() const;
  bool Stopped() const { return experiment.lab().Interrupted() || SecondsLeft() <= 0; }
  bool UnderPyTorch() const;
  // How the recorded call gets its algorithm, for a variation of it.
  TryOptions AsRecorded() const;
  // Repeated as often as a flaky failure needs. A failure wins over a pass.
  pb::Outcome Try(const Call& call, const TryOptions& how);
};

void SweepAlgorithms(Bisection& bisection);
void SweepWorkspace(Bisection& bisection);
void ProbeLibraries(Bisection& bisection);
void ProbeAxes(Bisection& bisection);
void ChooseWorkaround(Bisection& bisection);

}  // namespace gemmrepro
