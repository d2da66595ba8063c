#include "replay/search/precision.h"

#include "core/case/edits.h"
#include "core/case/lt_matmul.h"
#include "core/oracle/tolerance.h"
#include "replay/search/bisection.h"

namespace gemmrepro {
namespace {

// Beyond this, a lattice of the output is judged.
constexpr int64_t kMostTermsToMeasure = int64_t{1} << 28;
// The largest error is noisy, so a switch must shrink it by this factor.
constexpr double kClearGain = 1.4;

using Cause = PrecisionLoss::Cause;

// Partial sums in the output's type hardly raise the largest error, which is that of the last
// rounding. They show in how many elements are not the nearest number.
bool IsClearlyBetter(const pb::Outcome& now, const pb::Outcome& before) {
  constexpr double kLeastShareThatCounts = 0.1;
  constexpr double kClearGainInShare = 4;
  const double share = ShareNotNearest(before);
  return now.largest_error() * kClearGain < before.largest_error() ||
         (now.largest_error() <= before.largest_error() && share > kLeastShareThatCounts &&
          ShareNotNearest(now) * kClearGainInShare < share);
}

// The same call with all its sums and inputs in f32.
Trial InPlainF32(Trial trial) {
  const CallSpec call = trial.subject.call();
  const bool type_is_in_name = InfoOf(call.entry).element >= 0;
  if (type_is_in_name && AccumulatorType(call[Setting::compute_type]) != type::kF32)
    trial.subject = AsLtMatmul(trial.subject).value_or(trial.subject);
  trial.subject = WithComputeType(std::move(trial.subject), compute::k32F);
  if (IsLt(trial.subject.call().entry)) {
    if (call.algorithm.present) trial.options.heuristic_mask = kAnyReduction;
    return trial;
  }
  trial.subject = WithSetting(std::move(trial.subject), Setting::math_mode,
                              call[Setting::math_mode] & math::kFullPrecisionReduction);
  if (gemm_algo::IsTensorOp(call[Setting::gemm_algo]))
    trial.subject = WithSetting(std::move(trial.subject), Setting::gemm_algo,
                                InfoOf(Setting::gemm_algo).fallback);
  return trial;
}

class PrecisionSearch {
 public:
  PrecisionSearch(Lab& lab, Specimen specimen)
      : experiment_(std::in_place, lab, std::move(specimen)) {
    experiment_->UseStoredData(true);
    trial_ = {experiment_->subject(),
              {.coverage = Coverage::kFractions,
               .observe_algorithm = true,
               .most_terms = kMostTermsToMeasure}};
  }

  const pb::Outcome& Begin() { return outcome_ = experiment_->Try(trial_); }

  Precision Run(const std::function<std::unique_ptr<Lab>()>& lab_without_tf32,
                bool heuristic_chose) {
    const CallSpec call = trial_.subject.call();
    found_ = {.on_stored_data = experiment_->uses_stored_data(), .as_recorded = outcome_};
    if (MayUseTf32(call, false)) {
      Try(Cause::kTf32, InPlainF32(trial_));
    } else if (InfoOf(call.matrices[Role::a].type).real == type::kF32 &&
               ToleranceOf(WithoutOverride(call)).input > 0) {
      Try(Cause::kNarrowInputs, InPlainF32(trial_));
    } else if (AccumulatorType(call[Setting::compute_type]) == type::kF16) {
      Try(Cause::kNarrowAccumulator, InPlainF32(trial_));
    } else if (call[Setting::fast_accum] != 0) {
      Trial exact{WithSetting(trial_.subject, Setting::fast_accum, 0), trial_.options};
      if (call.algorithm.present) exact.options.heuristic_mask = kAnyReduction;
      Try(Cause::kFastAccumulation, exact);
    }
    if (call.tf32_forced && MayUseTf32(call, true)) TryWithoutOverride(lab_without_tf32());
    const pb::Algorithm& ran = outcome_.algorithm();
    if (ran.split_k() > 1 && reduction::IsNarrow(ran.reduction())) {
      using enum change::WideReduction::Means;
      const bool names_own =
          call.algorithm.present && !heuristic_chose && !trial_.options.heuristic_mask;
      const auto in_lt = names_own ? kOwnAlgorithm : kHeuristicPreference;
      const change::WideReduction wide{IsLt(trial_.subject.call().entry) ? in_lt : kMathMode};
      found_.reduction_is_own = names_own;
      Try(Cause::kNarrowReduction, Applied(wide, trial_));
    }
    return found_;
  }

 private:
  static CallRecord WithoutOverride(CallSpec call) {
    call.tf32_forced = false;
    return {call};
  }

  static double SecondsOf(Experiment& experiment, Trial trial) {
    trial.options.timed = true;
    return experiment.Try(trial).seconds_per_call();
  }

  // Where the switch helps, it stays on for the next.
  bool Try(Cause cause, const Trial& switched) { return Try(cause, switched, *experiment_); }

  bool Try(Cause cause, const Trial& switched, Experiment& where) {
    const pb::Outcome outcome = where.Try(switched);
    if (!Passed(outcome) || !IsClearlyBetter(outcome, outcome_)) return false;
    const double before = SecondsOf(*experiment_, trial_);
    const double after = SecondsOf(where, switched);
    found_.losses.push_back({cause, outcome, before > 0 ? after / before : 0});
    trial_ = switched;
    outcome_ = outcome;
    return true;
  }

  // That variable overrides whatever the call asks for.
  void TryWithoutOverride(std::unique_ptr<Lab> lab) {
    Experiment other = experiment_->In(*lab);
    if (!Try(Cause::kTf32ByVariable, trial_, other)) return;
    other_lab_ = std::move(lab);
    experiment_.emplace(std::move(other));
  }

  std::unique_ptr<Lab> other_lab_;
  std::optional<Experiment> experiment_;
  Trial trial_;
  pb::Outcome outcome_;  // Of that trial.
  Precision found_;
};

}  // namespace

void MeasurePrecision(Lab& lab, const std::function<std::unique_ptr<Lab>()>& lab_without_tf32,
                      const Bundle& bundle, TrialResults& results) {
  const pb::Manifest& manifest = bundle.manifest();
  if (results.lacks_gpu() || !results.OutcomeOrNotRun().has_judgement() ||
      !Passed(results.OutcomeOrNotRun()) || manifest.events_size() > 1 ||
      FailedWhenRecorded(manifest, 0) || EndedBadly(manifest))
    return;
  const Specimen specimen = SpecimenOf(bundle, 0);
  const TypeInfo input = InfoOf(specimen.subject.call().matrices[Role::a].type);
  if (input.integer || input.real == type::kF64) return;
  PrecisionSearch search(lab, specimen);
  const pb::Outcome& outcome = search.Begin();
  if (Failed(outcome)) results.outcome = outcome;
  if (Passed(outcome) && outcome.largest_value() > 0)
    results.precision =
        search.Run(lab_without_tf32, HeuristicChose(specimen, results.OutcomeOrNotRun()));
}

}  // namespace gemmrepro
