#include "replay/search/follow_up.h"

#include <algorithm>

#include "core/call/placement.h"
#include "replay/search/confirm.h"
#include "replay/search/gpu_check.h"
#include "replay/search/miscounted_terms.h"
#include "replay/search/without_gpu.h"

namespace gemmrepro {

void RepeatSuspects(Lab& lab, const Bundle& bundle, TrialResults& results) {
  constexpr double kSecondsForAll = 2;
  const pb::Manifest& manifest = bundle.manifest();
  // An assert is never a GEMM's.
  if (!EndedBadly(manifest) || results.lacks_gpu() || Failed(results.OutcomeOrNotRun()) ||
      manifest.process().cuda_error() == cuda_error::kAssert)
    return;
  const double deadline = lab.Seconds() + kSecondsForAll;
  results.clean_runs_of_each = INT32_MAX;
  for (int event = 0; event < manifest.events_size(); ++event) {
    const pb::Outcome& first =
        results.outcomes.empty() ? results.OutcomeOrNotRun() : results.outcomes[event];
    if (!IsOneOf(first.result(), pb::RESULT_PASSED, pb::RESULT_NOT_JUDGED)) continue;
    Experiment experiment(lab, SpecimenOf(bundle, event));
    const std::vector<pb::Outcome> outcomes =
        SeekRareFailure(experiment, (deadline - lab.Seconds()) / (manifest.events_size() - event));
    const int runs = 1 + static_cast<int>(outcomes.size());
    results.clean_runs_of_each = std::min(results.clean_runs_of_each, runs);
    const auto failed = std::ranges::find_if(outcomes, Failed);
    if (failed == outcomes.end()) continue;
    results.clean_runs_of_each = 0;
    results.event = event;
    results.outcome = *failed;
    results.repeats = {runs, static_cast<int>(std::ranges::count_if(outcomes, Failed))};
    if (!results.outcomes.empty()) results.outcomes[event] = *failed;
    return;
  }
}

void CheckStoredOutput(const Bundle& bundle, TrialResults& results) {
  constexpr int64_t kMostTerms = int64_t{1} << 28;  // About three seconds' work for two cores.
  const pb::Manifest& manifest = bundle.manifest();
  if (!Passed(results.OutcomeOrNotRun()) || !bundle.HasOutputs() ||
      FailedWhenRecorded(manifest, static_cast<int>(manifest.subject())))
    return;
  const pb::Outcome stored = JudgeStoredOutput(bundle, kMostTerms);
  if (Failed(stored)) results.wrong_stored_output = stored;
}

void ExamineFailure(Lab& lab, const Bundle& bundle, TrialResults& results) {
  constexpr int kRuns = 10;
  constexpr double kMostSeconds = 0.3;
  if (results.lacks_gpu() || !Failed(results.OutcomeOrNotRun()) || results.is_of_sequence()) return;
  pb::Outcome& failure = *results.outcome;
  Experiment experiment(lab, SpecimenOf(bundle, results.EventIn(bundle.manifest())));
  RepeatCounts counts = results.repeats.value_or(RepeatCounts{1, 1});
  // Each further fault costs a worker, and one fault alone gives no confident verdict anyway.
  const bool is_worth_it = !KillsWorker(failure) || counts.failures < counts.runs;
  if (!is_worth_it || !IsGemm(experiment.subject().call().entry) ||
      failure.result() == pb::RESULT_INVALID || FirstOutOfBounds(CallOf(experiment.subject())))
    return;

  experiment.UseStoredData(!failure.judgement().generated());
  const Trial trial{experiment.subject(), {.coverage = Coverage::kEveryProduct}};
  for (const double start = lab.Seconds();
       counts.runs < kRuns && lab.Seconds() - start < kMostSeconds;) {
    const pb::Outcome outcome = experiment.Try(trial);
    if (!IsDecided(outcome)) break;
    ++counts.runs;
    counts.failures += Failed(outcome) ? 1 : 0;
  }
  results.steadiness = CheckSteadiness(experiment, failure, counts.runs, counts.failures);
  if (failure.result() != pb::RESULT_WRONG_RESULT || results.steadiness->flaky()) return;
  const Miscount terms = FindMiscountedTerms(experiment, trial);
  failure.mutable_miscounted()->Assign(terms.begin(), terms.end());
}

}  // namespace gemmrepro
