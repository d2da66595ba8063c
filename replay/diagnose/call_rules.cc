// Verdicts that blame the call's own arguments or memory.
#include <algorithm>

#include "core/call/placement.h"
#include "replay/diagnose/rules.h"

namespace gemmrepro {
namespace {

Verdict OfBrokenRules(Violation::Kind kind, pb::Confidence confidence) {
  return {CauseOf(kind), confidence, reason::BreaksRules{kind}};
}

bool BreaksANoticedRule(const Evidence& evidence, Violation::Kind kind) {
  return std::ranges::any_of(
      evidence.violations, [&](const Violation& x) { return x.kind == kind && !x.goes_unnoticed; });
}

// Whether the call was seen to work, though it breaks a rule. A status of success says nothing for
// arguments that describe no product.
bool WorkedAnyway(const Evidence& evidence) {
  if (evidence.replayed() != nullptr) return evidence.PassedWhenReplayed();
  return evidence.observed.has_status() && !evidence.FailedWhenRecorded() &&
         evidence.trials.OutcomeOrNotRun().result() != pb::RESULT_INVALID &&
         std::ranges::none_of(evidence.violations, &Violation::voids_product);
}

// The first call that had the same workspace on another stream.
std::optional<int> WorkspaceRival(const Evidence& evidence) {
  const uint32_t workspace = evidence.observed.workspace();
  const uint32_t stream = evidence.observed.stream();
  for (int other = 0; workspace != 0 && other < evidence.manifest.events_size(); ++other) {
    if (evidence.manifest.events(other).observed().workspace() == workspace &&
        evidence.manifest.events(other).observed().stream() != stream)
      return other;
  }
  return std::nullopt;
}

}  // namespace

MaybeVerdict InvalidArguments(const Evidence& evidence) {
  if (evidence.FirstViolation(Violation::Kind::kInvalid) == nullptr) return std::nullopt;
  const bool context_was_dead = evidence.observed.error_before() != 0;
  if (!evidence.Refused() && (context_was_dead || WorkedAnyway(evidence))) return std::nullopt;
  // What cuBLAS cannot notice here is an overlap. That spoils the result, and does not fault.
  const bool failed_loudly = EndedBadly(evidence.manifest) || evidence.Status() != status::kSuccess;
  if (failed_loudly && !BreaksANoticedRule(evidence, Violation::Kind::kInvalid))
    return std::nullopt;
  return OfBrokenRules(Violation::Kind::kInvalid, pb::CONFIDENCE_CERTAIN);
}

MaybeVerdict OutOfBounds(const Evidence& evidence) {
  const std::optional<Role> role = FirstOutOfBounds(evidence.call);
  const bool never_ran = evidence.observed.error_before() != 0 || evidence.Refused();
  if (!role || never_ran || evidence.MayUseHostMemory()) return std::nullopt;
  const bool not_cuda = evidence.call.pointers[*role].memory == Memory::kNotCuda;
  // An older bundle does not say whether its GPU could read plain host memory.
  if (not_cuda && !evidence.FailedAnywhere()) return std::nullopt;
  if (not_cuda && *role == Role::workspace)
    return Verdict{pb::CAUSE_WORKSPACE_LIFETIME, pb::CONFIDENCE_CERTAIN, reason::FreedWorkspace{}};
  return Verdict{pb::CAUSE_OUT_OF_BOUNDS, pb::CONFIDENCE_CERTAIN, reason::BadMemory{*role}};
}

MaybeVerdict HostMemoryMayBeFreed(const Evidence& evidence) {
  const bool could_be_its_fault = evidence.Fault() == cuda_error::kIllegalAddress &&
                                  evidence.observed.error_before() == 0 &&
                                  !evidence.NamesAnotherKindOfKernel();
  if (!could_be_its_fault || !evidence.MayUseHostMemory()) return std::nullopt;
  return Verdict{pb::CAUSE_OUT_OF_BOUNDS, pb::CONFIDENCE_POSSIBLE,
                 reason::HostMemoryMayBeFreed{*FirstOutOfBounds(evidence.call)}};
}

MaybeVerdict AlphaInWrongType(const Evidence& evidence) {
  const bool failed_otherwise =
      EndedBadly(evidence.manifest) || evidence.Status() != status::kSuccess;
  if (!evidence.observed.has_alpha_meant() || failed_otherwise) return std::nullopt;
  return Verdict{pb::CAUSE_INVALID_ARGUMENTS, pb::CONFIDENCE_LIKELY, reason::AlphaInWrongType{}};
}

MaybeVerdict OtherFunctionRefused(const Evidence& evidence) {
  if (evidence.call.entry != Entry::other || !evidence.Refused()) return std::nullopt;
  const pb::Cause cause = evidence.Status() == status::kInvalidValue ? pb::CAUSE_INVALID_ARGUMENTS
                                                                     : pb::CAUSE_UNSUPPORTED;
  return Verdict{cause, pb::CONFIDENCE_LIKELY, reason::OtherFunctionRefused{}};
}

MaybeVerdict AlgorithmDoesNotFit(const Evidence& evidence) {
  if (!evidence.FailedAnywhere() || evidence.PassedWhenReplayed()) return std::nullopt;
  const pb::Fit fit =
      evidence.FailedAlone() ? evidence.replayed()->algorithm_fit() : pb::FIT_UNKNOWN;
  if (fit != pb::FIT_REJECTED && evidence.observed.algorithm_fit() != pb::FIT_REJECTED)
    return std::nullopt;
  const bool is_cured = evidence.Cure(Axis::kAlgorithm) != nullptr;
  return Verdict{pb::CAUSE_INVALID_ARGUMENTS,
                 is_cured ? pb::CONFIDENCE_CERTAIN : pb::CONFIDENCE_LIKELY,
                 reason::AlgorithmDoesNotFit{}};
}

MaybeVerdict Misaligned(const Evidence& evidence) {
  if (!evidence.FailedAnywhere()) return std::nullopt;
  const int replayed_fault = evidence.replayed() != nullptr ? evidence.replayed()->cuda_error() : 0;
  const bool fails_as_if_misaligned =
      evidence.Refused() ||
      IsOneOf(cuda_error::kMisalignedAddress, evidence.Fault(), replayed_fault);
  const bool is_cured = evidence.AlignmentCure() != nullptr;
  if (evidence.Refused() ? BreaksANoticedRule(evidence, Violation::Kind::kMisaligned)
                         : evidence.FirstViolation(Violation::Kind::kMisaligned) != nullptr) {
    return OfBrokenRules(Violation::Kind::kMisaligned, fails_as_if_misaligned || is_cured
                                                           ? pb::CONFIDENCE_LIKELY
                                                           : pb::CONFIDENCE_POSSIBLE);
  }
  // With no rule broken, a wrong result that moves with alignment is still the library's fault.
  if (!is_cured || !fails_as_if_misaligned) return std::nullopt;
  return Verdict{pb::CAUSE_MISALIGNED, pb::CONFIDENCE_CERTAIN, reason::AlignmentCures{}};
}

MaybeVerdict UnsupportedByRule(const Evidence& evidence) {
  if (evidence.FirstViolation(Violation::Kind::kUnsupported) == nullptr || !evidence.Refused())
    return std::nullopt;
  return OfBrokenRules(Violation::Kind::kUnsupported, evidence.FailedWhenReplayed()
                                                          ? pb::CONFIDENCE_CERTAIN
                                                          : pb::CONFIDENCE_LIKELY);
}

MaybeVerdict UnsupportedInPractice(const Evidence& evidence) {
  if (!evidence.Refused() || evidence.PassedWhenReplayed() || evidence.steadiness().flaky())
    return std::nullopt;
  if (evidence.Status() == status::kInvalidValue) {
    const bool workspace_cures =
        evidence.FailedWhenReplayed() &&
        FindAxis(evidence.findings.workaround().axis()) == Axis::kWorkspace;
    if (!workspace_cures && evidence.LoggedReason().empty()) return std::nullopt;
    if (!workspace_cures)
      return Verdict{pb::CAUSE_INVALID_ARGUMENTS, pb::CONFIDENCE_POSSIBLE,
                     reason::RefusedWithAReason{}};
    return Verdict{pb::CAUSE_INVALID_ARGUMENTS, pb::CONFIDENCE_CERTAIN,
                   reason::WorkspaceTooSmall{}};
  }
  pb::Confidence confidence = pb::CONFIDENCE_POSSIBLE;
  // Until a bisection has aligned them, a pointer may be all that is wrong.
  const auto is_misaligned = [&](Role role) {
    return AlignmentOf(evidence.call.pointers[role].address) < kVectorAlignment;
  };
  constexpr std::array kReadAsVectors = {Role::a, Role::b, Role::c, Role::d, Role::bias, Role::aux};
  if (evidence.FailedWhenReplayed() &&
      (evidence.WasBisected() || std::ranges::none_of(kReadAsVectors, is_misaligned)))
    confidence = pb::CONFIDENCE_LIKELY;
  if (evidence.findings.has_workaround()) confidence = pb::CONFIDENCE_CERTAIN;
  return Verdict{pb::CAUSE_UNSUPPORTED, confidence, reason::NoKernel{}};
}

MaybeVerdict WorkspaceLifetime(const Evidence& evidence) {
  if (!evidence.FailedWhenRecorded() || evidence.Refused() || evidence.FailedAlone())
    return std::nullopt;
  const bool passed_alone = evidence.replayed() != nullptr && !evidence.OnlyJudged();
  // --verify repeats a call with a workspace of its own.
  if (!passed_alone && evidence.FailedAgainInProgram()) return std::nullopt;
  const pb::Confidence confidence = passed_alone || evidence.observed.has_confirmation()
                                        ? pb::CONFIDENCE_LIKELY
                                        : pb::CONFIDENCE_POSSIBLE;
  // Where the timeline was seen, a race has a bundle of its own.
  const bool order_is_known =
      evidence.manifest.has_rival() ||
      (evidence.manifest.has_launches() && !evidence.manifest.launches().incomplete());
  if (const std::optional<int> rival = order_is_known ? std::nullopt : WorkspaceRival(evidence))
    return Verdict{pb::CAUSE_WORKSPACE_LIFETIME, confidence, reason::SharedWorkspace{*rival}};
  if (evidence.call.workspace_dropped && evidence.call.in_graph_capture)
    return Verdict{pb::CAUSE_WORKSPACE_LIFETIME, confidence, reason::DroppedWorkspace{}};
  return std::nullopt;
}

}  // namespace gemmrepro
