#include "replay/search/bisect.h"

#include <algorithm>

#include "proto/read/convert.h"
#include "replay/search/bisection.h"
#include "replay/search/confirm.h"
#include "replay/search/gpu_check.h"
#include "replay/search/known_bug.h"
#include "replay/search/miscounted_terms.h"

namespace gemmrepro {
namespace {

constexpr double kUsualBudgetSeconds = 8;
constexpr double kBudgetSecondsOfRightCall = 16;
constexpr double kBudgetSecondsIfWorkersDie = 30;
// The other bundles of a folder get time on top of the budget.
constexpr double kShareForEachCompanion = 0.1;
constexpr size_t kMostCompanionsWithAShare = 30;

// Shares out the time, and reports progress. Each phase may run until a set share of the whole
// budget is spent, so it leaves what it does not use to the next.
class Schedule {
 public:
  explicit Schedule(Bisection& bisection)
      : bisection_(bisection), start_(bisection.experiment.lab().Seconds()) {
    bisection.experiment.on_progress = [this] { ReportProgress(); };
  }
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;
  ~Schedule() { bisection_.experiment.on_progress = nullptr; }

  void set_budget(double seconds) { budget_ = seconds; }
  double SecondsSpent() const { return bisection_.experiment.lab().Seconds() - start_; }

  void Run(const char* name, double until_share, const std::function<void(Bisection&)>& phase) {
    constexpr double kLeastShare = 0.1;
    phase_ = name;
    bisection_.deadline =
        start_ + std::max(until_share * budget_, SecondsSpent() + kLeastShare * budget_);
    if (!bisection_.experiment.lab().Interrupted()) phase(bisection_);
    bisection_.share_done.reset();
  }

 private:
  void ReportProgress() const {
    if (!bisection_.options.progress) return;
    const double spent = SecondsSpent();
    const double done = bisection_.share_done.value_or(std::min(spent / budget_, 0.99));
    bisection_.options.progress(phase_, done, done > 0 ? spent / done - spent : budget_);
  }

  Bisection& bisection_;
  double start_;
  double budget_ = kUsualBudgetSeconds;
  const char* phase_ = "confirming";
};

void EstablishBaseline(Bisection& bisection) {
  Experiment& experiment = bisection.experiment;
  const Confirmation seen = Confirm(experiment);
  pb::Findings& measured = bisection.found.measured;
  *measured.mutable_environment() = experiment.lab().Hello().environment();
  *measured.mutable_baseline() = seen.outcome;
  measured.set_runs(seen.runs);
  measured.set_failures(seen.failures);
  measured.set_only_as_first_gemm(experiment.uses_fresh_workers());
  bisection.runs_to_pass = seen.runs_to_pass;
  bisection.seconds_per_trial = seen.seconds_per_trial;
  const std::vector<Companion>& companions = bisection.options.companions;
  bisection.found.other_failing_bundles =
      static_cast<int>(std::ranges::count_if(companions, Failed, &Companion::outcome));
  const auto fails_in_lt = [](const Companion& x) {
    return Failed(x.outcome) && IsLt(x.specimen.subject.call().entry);
  };
  bisection.found.circumstances = {
      .under_pytorch = experiment.specimen().under_pytorch,
      .pytorch_version = experiment.specimen().pytorch_version,
      .was_refused = IsRefusal(seen.outcome),
      .other_calls_use_lt = std::ranges::any_of(companions, fails_in_lt),
      .heuristic_chose = HeuristicChose(experiment.specimen(), seen.outcome),
      .needs_stored_data = experiment.uses_stored_data(),
      .sm_count = GpuOf(measured.environment(), 0).sms(),
      .reduction = seen.outcome.algorithm().reduction()};
}

void ExamineBaseline(Bisection& bisection) {
  pb::Findings& measured = bisection.found.measured;
  if (!IsGemm(bisection.subject().call().entry)) return;
  *measured.mutable_steadiness() = CheckSteadiness(bisection.experiment, measured.baseline(),
                                                   measured.runs(), measured.failures());
  if (measured.baseline().result() != pb::RESULT_WRONG_RESULT || measured.steadiness().flaky())
    return;
  const Miscount terms = FindMiscountedTerms(bisection.experiment, {bisection.subject()});
  measured.mutable_baseline()->mutable_miscounted()->Assign(terms.begin(), terms.end());
}

// Whatever passed did so by chance, so only the rates are kept.
void KeepOnlyRates(Bisected& found) {
  found.measured.clear_algorithms();
  found.measured.clear_workspace();
  found.measured.clear_boundaries();
  found = {.measured = std::move(found.measured),
           .circumstances = found.circumstances,
           .omissions = {{Omission::Kind::kAllSinceTheCallIsIgnored}}};
}

const KnownBug* KnownBugOf(const Bisection& bisection) {
  Symptom symptom = SymptomOf(bisection.baseline());
  symptom.failing_configurations = bisection.failing_configurations;
  symptom.some_configuration_passes = bisection.some_configuration_passes;
  return KnownBugOn(bisection.experiment.lab().Hello(), bisection.subject(), symptom);
}

void Sweep(Bisection& bisection, Schedule& schedule, double algorithms_until,
           double workspace_until) {
  if (!HasShape(bisection.subject().call().entry) || !IsDecided(bisection.baseline())) return;
  schedule.Run("algorithms", algorithms_until, SweepAlgorithms);
  schedule.Run("workspace", workspace_until, SweepWorkspace);
}

void SeekTrigger(Bisection& bisection, Schedule& schedule) {
  const bool failures_are_dear = KillsWorker(bisection.baseline());
  if (failures_are_dear) schedule.Run("other axes", 0.55, ProbeVariations);
  Sweep(bisection, schedule, failures_are_dear ? 0.8 : 0.47, failures_are_dear ? 0.85 : 0.65);
  schedule.Run("other libraries", 0.85, ProbeLibraries);
  if (!failures_are_dear) schedule.Run("other axes", 0.85, ProbeVariations);
}

void RunPhases(Bisection& bisection, Schedule& schedule) {
  // A call that passes is swept too: other algorithms may fail on it.
  if (!Failed(bisection.baseline())) {
    Sweep(bisection, schedule, 0.3, 0.4);
    schedule.Run("other libraries", 0.55, ProbeLibraries);
    return schedule.Run("batch sizes", 1, SweepBatchSizes);
  }
  // The workaround will be proven in a fresh worker.
  bisection.experiment.lab().PrepareRefresh();
  schedule.Run("memory", 0.2, [](Bisection& x) { x.memory_is_the_trigger = ProbeMemory(x); });
  if (bisection.memory_is_the_trigger) {
    bisection.found.omissions.push_back({Omission::Kind::kAllButMemory});
    return schedule.Run("workaround", 1, ChooseWorkaround);
  }
  schedule.Run("controls", 0.2, ExamineBaseline);
  pb::Findings& measured = bisection.found.measured;
  if (IgnoresTheCall(measured.steadiness())) return KeepOnlyRates(bisection.found);

  SeekTrigger(bisection, schedule);
  schedule.Run(
      "workaround",
      1 + kShareForEachCompanion * static_cast<double>(std::min(bisection.options.companions.size(),
                                                                kMostCompanionsWithAShare)),
      ChooseWorkaround);
  // A failure that nearly always comes may have seemed steady until now.
  if (bisection.experiment.has_flaked() && measured.has_steadiness())
    measured.mutable_steadiness()->set_flaky(true);
  if (IgnoresTheCall(measured.steadiness())) return KeepOnlyRates(bisection.found);
  bisection.found.known_bug = KnownBugOf(bisection);
}

}  // namespace

Bisected Bisect(Experiment& experiment, const BisectOptions& options) {
  Bisection bisection{experiment, options};
  Schedule schedule(bisection);
  EstablishBaseline(bisection);
  if (options.budget_seconds > 0)
    schedule.set_budget(options.budget_seconds);
  else if (KillsWorker(bisection.baseline()) || experiment.uses_fresh_workers())
    schedule.set_budget(kBudgetSecondsIfWorkersDie);
  else if (Passed(bisection.baseline()))
    schedule.set_budget(kBudgetSecondsOfRightCall);
  RunPhases(bisection, schedule);

  bisection.found.cublas_version = experiment.lab().Hello().cublas_version();
  pb::Findings& measured = bisection.found.measured;
  measured.set_interrupted(experiment.lab().Interrupted());
  measured.set_seconds(schedule.SecondsSpent());
  measured.set_trials(experiment.trials_run());
  return std::move(bisection.found);
}

}  // namespace gemmrepro
