#include "replay/diagnose/verdict.h"

#include "core/call/placement.h"
#include "replay/diagnose/rules.h"

namespace gemmrepro {
namespace {

// The first rule that gives a verdict wins. What the bundle proves by itself comes first, and
// cuBLAS is blamed only when nothing else explains the failure.
constexpr std::array kRules = {
    // What the bundle proves.
    NoDevice,
    InvalidArguments,
    OutOfBounds,
    AlphaInWrongType,
    MisusedHandle,
    HostMemoryMayBeFreed,
    UnorderedWrites,
    UnmappedWhileQueued,
    EarlierKernel,
    LibraryTooOld,
    LibraryLacksFeature,
    OutOfMemory,
    // What rests on a replay too, if that met the same failure.
    FaultyGpu,
    ReplayMetAnotherFailure,
    Misaligned,
    UnsupportedByRule,
    MixedLibraries,
    OtherFunctionRefused,
    AlgorithmDoesNotFit,
    UnsupportedInPractice,
    InputsChanged,
    Numerics,
    WorkspaceLifetime,
    BitsDiffered,
    // What is left.
    HandleMayBeMisused,
    LibraryMayBeTooOld,
    LibraryBug,
};

bool DiedOutsideCublas(const Evidence& evidence) {
  return IsOneOf(evidence.manifest.trigger(), pb::TRIGGER_PROCESS_DEATH, pb::TRIGGER_HANG) &&
         !evidence.observed.in_flight();
}

reason::Undetermined AfterAPass(const Evidence& evidence) {
  using enum reason::Undetermined;
  if (evidence.trials.wrong_stored_output) return kStoredOutputIsWrong;
  const bool failed_where_bisected = Failed(evidence.manifest.findings().baseline());
  if (!failed_where_bisected && !evidence.FailedWhenRecorded())
    return evidence.HasUnjudgedOutput() ? kNoFailureKnown : kNothingFailed;
  if (!failed_where_bisected && evidence.manifest.has_rival()) return kRaceIsNowOrdered;
  if (!failed_where_bisected && DiedOutsideCublas(evidence)) return kDiedOutsideAndCallsPass;
  if (!evidence.replayed()->substitutions().empty()) return kReplayWasSubstituted;
  if (failed_where_bisected) return kFailedOnlyWhereBisected;
  if (evidence.RanOnAShare()) return kRanOnAShare;
  if (evidence.InputsCannotOverflow()) return kInputsCannotOverflow;
  if (evidence.PassedAgainInProgram() && evidence.manifest.operands().empty())
    return kRightWithExactData;
  const bool is_guessed = !evidence.manifest.events(evidence.event).call().assumed().empty();
  return is_guessed ? kFieldsWereAssumed : kFailedOnlyInProgram;
}

reason::Undetermined WhyUndetermined(const Evidence& evidence) {
  using enum reason::Undetermined;
  if (evidence.call.entry == Entry::other) return kOnlyANameIsKnown;
  const bool was_run_here = evidence.trials.outcome && !evidence.trials.lacks_gpu();
  if (was_run_here && evidence.replayed() == nullptr) return kReplayDecidedNothing;
  if (evidence.FailedInSequence()) return kFailsOnlyTogether;
  if (evidence.FailedAlone())
    return evidence.FlakesWhateverTheCall() ? kFlakesWhateverTheCall : kNoRuleExplainsIt;
  if (evidence.PassedWhenReplayed()) return AfterAPass(evidence);
  if (!evidence.FailedWhenRecorded()) return kNoFailureKnown;
  if (evidence.PassedAgainInProgram()) return kRightWithExactData;
  if (evidence.InputsCannotOverflow()) return kInputsCannotOverflow;
  return DiedOutsideCublas(evidence) ? kDiedOutside : kNeedsReplay;
}

// The log leaves out much of a call and of its machine. Only a replay that fails can make up for
// that.
pb::Confidence MostConfidenceIn(pb::Cause cause, const Evidence& evidence) {
  if (!evidence.IsFromLog()) return pb::CONFIDENCE_CERTAIN;
  // The version may lack its last number, or be that of another copy.
  if (cause == pb::CAUSE_LIBRARY_TOO_OLD && evidence.FailedWhenRecorded())
    return pb::CONFIDENCE_POSSIBLE;
  const auto& assumed = evidence.manifest.events(evidence.event).call().assumed();
  if (std::ranges::count(assumed, kAssumedDescriptors) > 0)
    return evidence.FailedAlone() ? pb::CONFIDENCE_LIKELY : pb::CONFIDENCE_POSSIBLE;
  return evidence.FailedAlone() ? pb::CONFIDENCE_CERTAIN : pb::CONFIDENCE_LIKELY;
}

}  // namespace

Verdict Diagnose(const Evidence& evidence) {
  if (evidence.OutlivedItsRefusal())
    return EarlierKernel(evidence).value_or(Verdict{.reason = reason::Undetermined::kDiedOutside});
  for (const auto rule : kRules) {
    MaybeVerdict verdict = rule(evidence);
    if (!verdict) continue;
    verdict->confidence = std::min(verdict->confidence, MostConfidenceIn(verdict->cause, evidence));
    return std::move(*verdict);
  }
  return {.reason = WhyUndetermined(evidence)};
}

std::vector<Verdict> OtherProblems(const Evidence& evidence, const Verdict& verdict) {
  std::vector<Verdict> problems;
  const auto add = [&](pb::Cause cause, Reason why) {
    if (cause != verdict.cause) problems.push_back({cause, pb::CONFIDENCE_NONE, std::move(why)});
  };
  const pb::Environment& environment = evidence.manifest.environment();
  for (const std::optional<StackProblem>& problem :
       {CheckLibraryPair(environment),
        CheckLibraryAge(environment, evidence.gpu, evidence.observed.cublas_version())}) {
    if (problem) add(problem->cause, reason::BadStack{*problem});
  }
  for (const Violation::Kind kind : {Violation::Kind::kInvalid, Violation::Kind::kMisaligned}) {
    if (evidence.FirstViolation(kind) != nullptr) add(CauseOf(kind), reason::BreaksRules{kind});
  }
  const std::optional<Role> role = FirstOutOfBounds(evidence.call);
  if (role && !evidence.MayUseHostMemory() && verdict.cause != pb::CAUSE_WORKSPACE_LIFETIME)
    add(pb::CAUSE_OUT_OF_BOUNDS, reason::BadMemory{*role});
  if (evidence.observed.has_alpha_meant() &&
      !std::holds_alternative<reason::AlphaInWrongType>(verdict.reason))
    problems.push_back(
        {pb::CAUSE_INVALID_ARGUMENTS, pb::CONFIDENCE_NONE, reason::AlphaInWrongType{}});
  if (IsOneOf(evidence.observed.handle_misuse(), pb::MISUSE_CONTEXT_GONE, pb::MISUSE_DESTROYED,
              pb::MISUSE_OTHER_LIBRARY, pb::MISUSE_LT_HANDLE))
    add(pb::CAUSE_HANDLE_MISUSE, reason::MisusedHandle{evidence.event});
  if (evidence.MetAnotherFailure())
    add(pb::CAUSE_UNDETERMINED, reason::Undetermined::kReplayMetAnotherFailure);
  return problems;
}

pb::Cause CauseOf(Violation::Kind kind) {
  switch (kind) {
    case Violation::Kind::kUnsupported:
      return pb::CAUSE_UNSUPPORTED;
    case Violation::Kind::kMisaligned:
      return pb::CAUSE_MISALIGNED;
    case Violation::Kind::kImpossible:
    case Violation::Kind::kInvalid:
      break;
  }
  return pb::CAUSE_INVALID_ARGUMENTS;
}

}  // namespace gemmrepro
