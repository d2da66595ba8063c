#include "replay/search/bisection.h"

#include <algorithm>

#include "core/base/clock.h"
#include "proto/read/convert.h"
#include "replay/diagnose/known_bugs.h"
#include "replay/search/confirm.h"
#include "replay/search/edits.h"

namespace gemmrepro {
namespace {

constexpr double kBudget = 8;
constexpr double kCostlyBudget = 30;

bool HeuristicChose(Bisection& bisection) {
  const Call& call = bisection.call();
  if (!call.algorithm.present || KillsWorker(bisection.baseline()))
    return call.algorithm.present && bisection.UnderPyTorch();
  const pb::Outcome outcome =
      bisection.experiment.Try(call, {.heuristic_mask = InfoOf(Setting::reduction_mask).fallback});
  return outcome.has_algorithm() && ToAlgorithm(outcome.algorithm()).config ==
                                        ToAlgorithm(bisection.baseline().algorithm()).config;
}

}  // namespace

double Bisection::SecondsLeft() const { return options.exhaustive ? 1e6 : deadline - Now(); }

bool Bisection::UnderPyTorch() const {
  return std::ranges::count(experiment.bundle().manifest().environment().frameworks(), "torch",
                            &pb::Pair::name) > 0;
}

TryOptions Bisection::AsRecorded() const {
  return heuristic_chose ? TryOptions{.heuristic_mask = InfoOf(Setting::reduction_mask).fallback}
                         : TryOptions{};
}

pb::Outcome Bisection::Try(const Call& call, const TryOptions& how) {
  return experiment.TryToFail(call, how, runs_to_pass);
}

pb::Findings Bisect(Experiment& experiment, const BisectOptions& options) {
  Bisection bisection{.experiment = experiment,
                      .options = options,
                      .start = Now(),
                      .budget = kBudget,
                      .phase = "confirming"};
  pb::Findings& findings = bisection.findings;
  experiment.on_progress = [&] {
    const double spent = Now() - bisection.start;
    const double done =
        bisection.done >= 0 ? bisection.done : std::min(spent / bisection.budget, 0.99);
    if (options.progress)
      options.progress(bisection.phase, done, done > 0 ? spent / done - spent : bisection.budget);
  };
  const pb::Hello& hello = experiment.lab().Hello();
  *findings.mutable_environment() = hello.environment();
  const Confirmation seen = Confirm(experiment);
  *findings.mutable_baseline() = seen.outcome;
  findings.set_runs(seen.runs);
  findings.set_failures(seen.failures);
  bisection.runs_to_pass = seen.runs_to_pass;
  bisection.seconds_per_trial = seen.seconds_per_trial;
  const pb::Outcome baseline = findings.baseline();
  bisection.budget = options.budget_seconds > 0 ? options.budget_seconds
                     : KillsWorker(baseline)    ? kCostlyBudget
                                                : kBudget;

  // Each phase may run up to its share of the whole budget, and leaves what it does not use.
  const auto run = [&](const char* name, double until, void (*phase)(Bisection&)) {
    bisection.phase = name;
    bisection.deadline =
        std::max(bisection.start + until * bisection.budget, Now() + 0.1 * bisection.budget);
    if (!experiment.lab().Interrupted()) phase(bisection);
    bisection.done = -1;
  };
  if (HasShape(experiment.call().entry) &&
      (IsFailure(baseline) || baseline.result() == pb::RESULT_PASSED)) {
    bisection.heuristic_chose = HeuristicChose(bisection);
    run("algorithms", 0.55, SweepAlgorithms);
    run("workspace", 0.75, SweepWorkspace);
  }
  if (!IsFailure(baseline)) {
    run("other libraries", 1, ProbeLibraries);
  } else {
    run("other axes", 0.95, ProbeAxes);
    run("workaround", 1, ChooseWorkaround);
    const int capability = hello.environment().gpus(0).compute_capability();
    if (const auto bug =
            MatchKnownBug(experiment.call(), baseline, hello.cublas_version(), capability))
      *findings.mutable_known_bug() = *bug;
  }
  experiment.on_progress = nullptr;
  findings.set_interrupted(experiment.lab().Interrupted());
  findings.set_seconds(Now() - bisection.start);
  findings.set_trials(experiment.trials());
  return findings;
}

}  // namespace gemmrepro
