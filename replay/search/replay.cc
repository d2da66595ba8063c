#include "replay/search/replay.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "core/call/geometry.h"
#include "core/system/privacy.h"
#include "proto/read/convert.h"
#include "replay/report/differences.h"
#include "replay/diagnose/verdict.h"
#include "proto/read/stored_operands.h"
#include "replay/worker/trials.h"

namespace gemmrepro {
namespace {

// About a minute's work for the host. A lattice of a larger product is judged.
constexpr int64_t kMostTermsOnHost = int64_t{1} << 36;

pb::Outcome JudgeWithoutGpu(const Bundle& bundle, const pb::Report& report) {
  pb::Outcome outcome;
  const Call call = ToCall(report.call());
  if (!report.violations().empty()) {
    outcome.set_result(pb::RESULT_INVALID);
    outcome.set_reason(report.violations(0).rule());
  } else if (const std::optional<Role> role = FirstOutOfBounds(call)) {
    outcome.set_result(pb::RESULT_OVERRUN);
    outcome.set_operand(std::string(InfoOf(*role).name));
  } else if (bundle.HasOutputs()) {
    // One of them decides how much precision the call may lose.
    for (const pb::Pair& variable : bundle.manifest().environment().variables()) {
      if (MayApply(variable.name(), variable.value()))
        setenv(variable.name().c_str(), variable.value().c_str(), 1);
    }
    const std::vector<Call> parts = PartsOf(call);
    const JudgeOptions options{.most_terms = kMostTermsOnHost / std::ssize(parts)};
    int64_t terms = 0;
    for (const Call& x : parts)
      terms = Plus(terms,
                   TermsToJudge({.m = x.m(), .n = x.n(), .k = x.k(), .batch = x.batch()}, options));
    outcome.set_reason(terms > kMostTermsOnHost
                           ? "the stored output is too large to judge with no GPU"
                           : WhyNotJudged(parts, Data::kReal));
    if (outcome.reason().empty())
      SetJudgement(JudgeOnHost(parts, StoredOperands(bundle).operands(), options), outcome);
    if (!IsFailure(outcome)) outcome.set_result(pb::RESULT_NOT_RUN);
  }
  return outcome;
}

// A read past a buffer faults with no address. The buffer is the one that room after it cures.
void FindOverrunBuffer(Experiment& experiment, pb::Outcome& outcome) {
  if (outcome.cuda_error() != cuda_error::kIllegalAddress || !outcome.operand().empty()) return;
  std::vector<Role> suspects;
  for (const auto& role : kRoles) {
    const Use use = UseOf(experiment.call(), role.key);
    if (use != Use::kUnused && use != Use::kHost) suspects.push_back(role.key);
  }
  const auto cured_by_room = [&](std::span<const Role> roles) {
    pb::Batch batch = experiment.BatchOf(experiment.call(), {});
    batch.add_trials();
    for (const Role role : roles) batch.add_roomy(std::string(InfoOf(role).name));
    const pb::Outcome roomy = experiment.Run(batch).front();
    return roomy.has_judgement() || roomy.result() == pb::RESULT_OVERRUN;
  };
  std::span<const Role> range = suspects;
  if (!cured_by_room(range)) return;
  while (range.size() > 1)
    range = cured_by_room(range.first(range.size() / 2)) ? range.first(range.size() / 2)
                                                         : range.subspan(range.size() / 2);
  if (range.empty() || !cured_by_room(range)) return;
  outcome.set_operand(std::string(InfoOf(range[0]).name));
  outcome.set_reason(
      Format("it reaches past the end of {}: with mapped memory there it does not fault",
             InfoOf(range[0]).label));
}

pb::Outcome RunEvent(Experiment& experiment, int repeat, pb::Repeats& repeats) {
  std::vector<pb::Outcome> outcomes = {experiment.Baseline()};
  if (repeat > 1 && outcomes[0].result() != pb::RESULT_IMPOSSIBLE) {
    std::ranges::move(
        experiment.Repeat(experiment.call(), {.thorough = true, .observe = true}, repeat - 1),
        std::back_inserter(outcomes));
    std::erase_if(outcomes, [&](const pb::Outcome& x) {
      return x.result() == pb::RESULT_NOT_RUN && &x != outcomes.data();
    });
  }
  std::set<uint64_t> patterns;
  for (const pb::Outcome& outcome : outcomes) {
    if (outcome.has_judgement()) patterns.insert(outcome.checksum());
  }
  repeats.set_runs(static_cast<int>(outcomes.size()));
  repeats.set_failures(static_cast<int>(std::ranges::count_if(outcomes, IsFailure)));
  repeats.set_distinct_outputs(static_cast<int>(patterns.size()));
  // Exact data hides the order of summation, which is what varies between runs.
  if (repeat > 1 && repeats.failures() == 0 && !experiment.uses_stored_data() &&
      !patterns.empty()) {
    pb::Batch batch = experiment.BatchOf(experiment.call(), {});
    batch.set_rough(true);
    for (int i = 0; i < repeat; ++i) batch.add_trials();
    patterns.clear();
    for (const pb::Outcome& outcome : experiment.Run(batch)) {
      if (outcome.has_judgement()) patterns.insert(outcome.checksum());
    }
    repeats.set_distinct_outputs(
        std::max(repeats.distinct_outputs(), static_cast<int>(patterns.size())));
  }
  const auto failed = std::ranges::find_if(outcomes, IsFailure);
  return failed != outcomes.end() ? *failed : outcomes.front();
}

}  // namespace

int ExitCodeOf(const pb::Outcome& outcome) {
  return IsFailure(outcome)                      ? kExitFailed
         : outcome.result() == pb::RESULT_PASSED ? kExitPassed
                                                 : kExitUndecided;
}

void NoteMachine(Lab& lab, pb::Report& report) {
  const pb::Hello& hello = lab.Hello();
  pb::Machine& machine = *report.mutable_machine();
  machine.set_no_gpu(hello.no_gpu());
  machine.set_cublas_path(Printable(hello.cublas_path()));
  machine.set_cublas_version(hello.cublas_version());
  *machine.mutable_environment() = hello.environment();
  report.clear_differences();
  if (!hello.no_gpu().empty() || !report.manifest().has_environment()) return;
  const int recorded = report.manifest().events(report.event()).observed().cublas_version();
  for (pb::Difference& x : EnvironmentDifferences(report.manifest().environment(), recorded,
                                                  hello.environment(), hello.cublas_version()))
    *report.add_differences() = std::move(x);
}

void Replay(Lab& lab, const Bundle& bundle, int repeat, pb::Report& report) {
  bundle.RequireWhole();
  NoteMachine(lab, report);
  const int events = bundle.manifest().events_size();
  // What ended the program is still sought after a lesser failure.
  const pb::Trigger trigger = bundle.manifest().trigger();
  const bool ended_badly = trigger >= pb::TRIGGER_DEVICE_FAULT && trigger <= pb::TRIGGER_HANG;
  if (!report.machine().no_gpu().empty())
    *report.mutable_outcome() = JudgeWithoutGpu(bundle, report);
  for (int event = 0; event < events && report.machine().no_gpu().empty(); ++event) {
    Experiment experiment(lab, bundle, event);
    pb::Repeats repeats;
    pb::Outcome outcome = RunEvent(experiment, repeat, repeats);
    if (events > 1) *report.add_outcomes() = outcome;
    // A refusal that the program saw, and went on from, is not what ended it.
    const pb::Observation& observed = bundle.manifest().events(event).observed();
    const bool is_subject = event == static_cast<int>(bundle.manifest().subject());
    const bool old_news = !is_subject && outcome.result() == pb::RESULT_BAD_STATUS &&
                          outcome.status() == observed.status();
    const bool decides =
        IsFailure(outcome) && !old_news && (!IsFailure(report.outcome()) || KillsWorker(outcome));
    // Where one call could not be decided, neither can the bundle.
    if (decides ||
        (!report.has_outcome() && (is_subject || ExitCodeOf(outcome) == kExitUndecided)) ||
        (ExitCodeOf(outcome) == kExitUndecided && ExitCodeOf(report.outcome()) == kExitPassed)) {
      if (decides) FindOverrunBuffer(experiment, outcome);
      report.set_event(event);
      *report.mutable_outcome() = outcome;
      *report.mutable_repeats() = repeats;
    }
    if (decides && (!ended_badly || KillsWorker(outcome))) break;
  }
  Diagnose(report);
  // cuBLAS accepts some arguments that leave no result to judge.
  if (report.outcome().result() == pb::RESULT_NOT_JUDGED &&
      report.verdict().cause() == pb::CAUSE_INVALID_ARGUMENTS) {
    report.mutable_outcome()->set_result(pb::RESULT_INVALID);
    report.mutable_outcome()->set_reason(report.violations(0).rule());
  }
  report.set_exit_code(ExitCodeOf(report.outcome()));
}

}  // namespace gemmrepro
