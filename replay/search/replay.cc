#include "replay/search/replay.h"

#include <algorithm>
#include <set>
#include <span>

#include "core/base/text.h"
#include "core/call/placement.h"
#include "replay/search/sequence_search.h"
#include "replay/search/without_gpu.h"

namespace gemmrepro {
namespace {

// A read past a buffer faults with no address. The buffer is the one whose fault goes away with
// mapped memory after it, and is found by halving the suspects.
void FindOverrunBuffer(Experiment& experiment, pb::Outcome& outcome) {
  if (outcome.cuda_error() != cuda_error::kIllegalAddress || !outcome.operand().empty()) return;
  const Call call = CallOf(experiment.subject());
  std::vector<Role> suspects;
  for (const auto& role : kRoles) {
    if (!IsOneOf(UseOf(call, role.key), Use::kUnused, Use::kHost)) suspects.push_back(role.key);
  }
  const auto slack_cures = [&](std::span<const Role> roles) {
    Trial trial{experiment.subject()};
    for (const Role role : roles) trial.options.slack_after[role] = true;
    const pb::Outcome with_slack = experiment.Try(trial);
    return with_slack.has_judgement() || with_slack.result() == pb::RESULT_OVERRUN;
  };
  std::span<const Role> range = suspects;
  if (!slack_cures(range)) return;
  while (range.size() > 1) {
    const size_t half = range.size() / 2;
    range = slack_cures(range.first(half)) ? range.first(half) : range.subspan(half);
  }
  if (range.empty() || !slack_cures(range)) return;
  outcome.set_operand(std::string(InfoOf(range[0]).name));
  outcome.set_reason(
      Format("it reaches past the end of {}: with mapped memory there it does not fault",
             InfoOf(range[0]).label));
}

// cuBLAS accepts some arguments that describe no product, and so leave no result to judge.
void FailIfNoProduct(const Call& call, pb::Outcome& outcome) {
  if (outcome.result() != pb::RESULT_NOT_JUDGED) return;
  for (const Violation& violation : CheckCall(call, {.accepted = true})) {
    if (!violation.voids_product) continue;
    outcome.set_result(pb::RESULT_INVALID);
    outcome.set_reason(violation.rule);
    return;
  }
}

int DistinctOutputs(const std::vector<pb::Outcome>& outcomes) {
  std::set<uint64_t> checksums;
  for (const pb::Outcome& outcome : outcomes) {
    if (outcome.has_judgement()) checksums.insert(outcome.checksum());
  }
  return static_cast<int>(checksums.size());
}

struct EventRun {
  pb::Outcome outcome;  // The first failure, if there was one.
  RepeatCounts repeats;
};

EventRun RunEvent(Experiment& experiment, int repeat) {
  std::vector<pb::Outcome> outcomes = {experiment.Baseline()};
  if (repeat > 1 && outcomes[0].result() != pb::RESULT_IMPOSSIBLE) {
    const Trial again{experiment.subject(),
                      {.coverage = Coverage::kEveryProduct, .observe_algorithm = true}};
    for (pb::Outcome& outcome : experiment.Repeat(again, repeat - 1)) {
      if (outcome.result() != pb::RESULT_NOT_RUN) outcomes.push_back(std::move(outcome));
    }
  }
  RepeatCounts repeats{.runs = static_cast<int>(outcomes.size()),
                       .failures = static_cast<int>(std::ranges::count_if(outcomes, Failed)),
                       .distinct_outputs = DistinctOutputs(outcomes)};
  // Exact data hides the order of summation, which is what varies between runs.
  if (repeat > 1 && repeats.failures == 0 && repeats.distinct_outputs > 0 &&
      !experiment.uses_stored_data()) {
    const Trial inexact{experiment.subject(), {.coverage = Coverage::kFractions}};
    repeats.distinct_outputs =
        std::max(repeats.distinct_outputs, DistinctOutputs(experiment.Repeat(inexact, repeat)));
  }
  const auto failed = std::ranges::find_if(outcomes, Failed);
  return {failed != outcomes.end() ? *failed : outcomes.front(), repeats};
}

// Whether this failure, and not one found earlier, is what the replay is about. A refusal that the
// program saw and went on from is not what ended it, and a fault outranks any other failure.
bool IsTheFailure(const pb::Manifest& manifest, int event, const pb::Outcome& outcome,
                  const TrialResults& so_far) {
  const bool program_went_on = event != static_cast<int>(manifest.subject()) &&
                               outcome.result() == pb::RESULT_BAD_STATUS &&
                               outcome.status() == manifest.events(event).observed().status();
  return Failed(outcome) && !program_went_on &&
         (!Failed(so_far.OutcomeOrNotRun()) || KillsWorker(outcome));
}

// With no failure to report, the replay is about the subject. But where one call could not be
// decided, neither can the bundle.
bool SpeaksForTheBundle(const pb::Manifest& manifest, int event, const pb::Outcome& outcome,
                        const TrialResults& so_far) {
  if (so_far.outcome) return Passed(*so_far.outcome) && !IsDecided(outcome);
  return event == static_cast<int>(manifest.subject()) || !IsDecided(outcome);
}

}  // namespace

TrialResults Replay(Lab& lab, const Bundle& bundle, int repeat) {
  bundle.RequireWhole();
  TrialResults results{.machine = lab.Hello()};
  if (results.lacks_gpu()) {
    results.outcome = JudgeWithoutGpu(bundle);
    return results;
  }
  const pb::Manifest& manifest = bundle.manifest();
  const std::optional<pb::Outcome> together =
      manifest.sequence().empty() ? std::nullopt : std::optional(ReplaySequence(lab, bundle));
  const auto speak_of_sequence = [&] {
    results.outcome = *together;
    results.event = together->event_in_sequence();
    results.repeats.reset();
    return results;
  };
  // A call whose memory the sequence frees cannot be run alone as it was made.
  const bool frees = std::ranges::count(manifest.sequence(), pb::VERB_FREE, &pb::Action::verb) > 0;
  if (frees && Failed(*together)) return speak_of_sequence();
  for (int event = 0; event < manifest.events_size(); ++event) {
    Experiment experiment(lab, SpecimenOf(bundle, event));
    EventRun run = RunEvent(experiment, repeat);
    if (manifest.events_size() > 1) results.outcomes.push_back(run.outcome);
    const bool is_the_failure = IsTheFailure(manifest, event, run.outcome, results);
    if (!is_the_failure && !SpeaksForTheBundle(manifest, event, run.outcome, results)) continue;
    if (is_the_failure) FindOverrunBuffer(experiment, run.outcome);
    results.event = event;
    results.outcome = run.outcome;
    results.repeats = run.repeats;
    // What ended the program is still sought after a lesser failure.
    if (is_the_failure && (!EndedBadly(manifest) || KillsWorker(run.outcome))) break;
  }
  if (together && !Failed(*results.outcome) && !Passed(*together)) return speak_of_sequence();
  FailIfNoProduct(CallOf(bundle.calls(), *results.event), *results.outcome);
  return results;
}

}  // namespace gemmrepro
