// Verdicts that follow from how a valid call went.
#include <cmath>
#include <csignal>

#include "core/call/number.h"
#include "core/call/placement.h"
#include "core/oracle/judgeable.h"
#include "replay/diagnose/rules.h"

namespace gemmrepro {
namespace {

// Looks for the overflow in the partial sums of split-K, where a wider reduction would cure it.
reason::Overflow OverflowOf(const Evidence& evidence) {
  const Call& call = evidence.call;
  const pb::Outcome& replay = *evidence.replayed();
  const int output = InfoOf(call.matrices[Role::d].type).real;
  const bool result_fits =
      std::fabs(replay.judgement().first_bad().expected()) <= FormatOf(output).largest;
  if (!result_fits || AccumulatorType(call[Setting::compute_type]) == output) return {};
  if (!replay.has_algorithm() && !call.algorithm.present) return {.in_partial_sums = true};
  const int scheme = replay.has_algorithm() ? replay.algorithm().reduction()
                                            : call.algorithm.config[Knob::reduction];
  if (!reduction::IsNarrow(scheme)) return {};
  return {.in_partial_sums = true, .reduction = scheme};
}

// Whether NaN or Inf came of generated data, whose true result is known to be in range.
bool HadUnexplainedNan(const pb::Observation& observed) {
  return observed.judgement().generated() && observed.judgement().non_finite() > 0;
}

// Whether the recording pins a failure on this very call.
bool FailedInsideCublas(const Evidence& evidence) {
  const pb::Observation& x = evidence.observed;
  const bool crashed = x.in_flight() && IsOneOf(evidence.manifest.process().signal(), SIGSEGV,
                                                SIGFPE, SIGILL, SIGBUS, SIGABRT);
  const bool faulted = x.synchronized() && x.error_after() != 0;
  return evidence.manifest.trigger() == pb::TRIGGER_WRONG_RESULT || HadUnexplainedNan(x) ||
         crashed || faulted;
}

}  // namespace

MaybeVerdict ReplayMetAnotherFailure(const Evidence& evidence) {
  // The rules that follow can explain some recorded failures by the bundle alone.
  const bool was_refused_by_rule =
      (status::IsRefusal(evidence.observed.status()) || evidence.WasRefusedInLog()) &&
      !evidence.violations.empty();
  if (!evidence.MetAnotherFailure() || was_refused_by_rule ||
      CheckLibraryPair(evidence.manifest.environment()))
    return std::nullopt;
  return Verdict{.reason = reason::Undetermined::kReplayMetAnotherFailure};
}

MaybeVerdict InputsChanged(const Evidence& evidence) {
  if (!evidence.observed.inputs_changed() || evidence.FailedAlone()) return std::nullopt;
  // A copy, the host or a failing memory can change it too, and none of those is listed.
  const bool has_suspect = !evidence.manifest.unordered().suspects().empty();
  return Verdict{pb::CAUSE_STREAM_RACE,
                 has_suspect ? pb::CONFIDENCE_LIKELY : pb::CONFIDENCE_POSSIBLE,
                 reason::InputChanged{}};
}

// One kernel of cuBLAS with a race in it would look the same, so this is never more than possible.
MaybeVerdict BitsDiffered(const Evidence& evidence) {
  if (!evidence.observed.has_rerun() || evidence.FailedWhenReplayed() ||
      evidence.FailedAgainInProgram())
    return std::nullopt;
  if (!evidence.manifest.unordered().suspects().empty())
    return Verdict{.reason = reason::Undetermined::kBitsDifferedInCompany};
  return Verdict{pb::CAUSE_FAULTY_GPU, pb::CONFIDENCE_POSSIBLE, reason::BitsDiffered{}};
}

MaybeVerdict Numerics(const Evidence& evidence) {
  const pb::Trigger trigger = evidence.manifest.trigger();
  if (trigger == pb::TRIGGER_NON_FINITE_INPUT)
    return Verdict{pb::CAUSE_NUMERICS, pb::CONFIDENCE_CERTAIN, reason::NonFiniteInputs{}};
  const pb::Outcome* replay = evidence.replayed();
  const bool range_explains_it = replay != nullptr && replay->result() == pb::RESULT_NON_FINITE &&
                                 replay->judgement().non_finite() == 0;
  if (range_explains_it)
    return Verdict{pb::CAUSE_NUMERICS, pb::CONFIDENCE_CERTAIN, OverflowOf(evidence)};
  const bool tried_real_data =
      replay != nullptr && replay->has_judgement() && !replay->judgement().generated();
  if (trigger != pb::TRIGGER_NON_FINITE_OUTPUT || evidence.FailedWhenReplayed() ||
      tried_real_data || evidence.InputsCannotOverflow() || HadUnexplainedNan(evidence.observed))
    return std::nullopt;
  return Verdict{pb::CAUSE_NUMERICS, pb::CONFIDENCE_LIKELY, reason::LikelyOverflow{}};
}

MaybeVerdict LibraryBug(const Evidence& evidence) {
  const bool failed =
      evidence.replayed() != nullptr ? evidence.FailedWhenReplayed() : FailedInsideCublas(evidence);
  if (!failed || evidence.Refused() || !HasShape(evidence.call.entry) ||
      FirstOutOfBounds(evidence.call))
    return std::nullopt;
  if (evidence.MetAnotherFailure() || evidence.FlakesWhateverTheCall() ||
      evidence.FailedInSequence())
    return std::nullopt;
  // A failure that comes and goes may be the GPU's, unless a second GPU has it too.
  const pb::Steadiness& steadiness = evidence.steadiness();
  const bool is_on_two_gpus = steadiness.other_failures() > 0;
  const bool may_be_the_gpu =
      !is_on_two_gpus && (steadiness.flaky() || steadiness.every_control_failed());
  // The failure may then be of gemmrepro's own making.
  const bool may_be_misread = !UnconfirmedLayoutOf(evidence.call).empty();
  if (!evidence.FailedAlone()) {
    if (evidence.PassedAgainInProgram()) return std::nullopt;
    const bool is_confirmed = (evidence.FailedAgainInProgram() || evidence.OnlyJudged()) &&
                              !may_be_the_gpu && !may_be_misread;
    return Verdict{pb::CAUSE_LIBRARY_BUG,
                   is_confirmed ? pb::CONFIDENCE_LIKELY : pb::CONFIDENCE_POSSIBLE,
                   reason::FailedInProgram{}};
  }
  const bool one_change_cures =
      evidence.findings.has_workaround() || evidence.findings.boundaries_size() > 0;
  pb::Confidence confidence = pb::CONFIDENCE_POSSIBLE;
  if (evidence.replayed()->result() == pb::RESULT_WRONG_RESULT && !may_be_the_gpu &&
      !may_be_misread)
    confidence = pb::CONFIDENCE_LIKELY;
  // A misreading may go away with another shape, but not with another algorithm.
  const bool cure_counts = !may_be_misread || evidence.findings.algorithms().has_nearest_passing();
  if (one_change_cures && cure_counts && (is_on_two_gpus || !steadiness.flaky()))
    confidence = may_be_misread ? pb::CONFIDENCE_LIKELY : pb::CONFIDENCE_CERTAIN;
  return Verdict{pb::CAUSE_LIBRARY_BUG, confidence, reason::FailsAlone{one_change_cures}};
}

}  // namespace gemmrepro
