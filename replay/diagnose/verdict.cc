#include "replay/diagnose/verdict.h"

#include "replay/diagnose/rules.h"

namespace gemmrepro {
namespace {

// The first rule that gives a verdict wins. What the bundle proves by itself comes first, and
// cuBLAS is blamed only when nothing else explains the failure.
constexpr std::array kRules = {
    NoDevice,    InvalidArguments,  OutOfBounds,        EarlierKernel,  LibraryTooOld,
    OutOfMemory, Misaligned,        UnsupportedByRule,  MixedLibraries, UnsupportedInPractice,
    Numerics,    WorkspaceLifetime, LibraryMayBeTooOld, LibraryBug,
};

bool DiedOutsideCublas(const Evidence& evidence) {
  return IsOneOf(evidence.manifest.trigger(), pb::TRIGGER_PROCESS_DEATH, pb::TRIGGER_HANG) &&
         !evidence.observed.in_flight();
}

reason::Undetermined AfterAPass(const Evidence& evidence) {
  using enum reason::Undetermined;
  const bool failed_where_bisected = Failed(evidence.manifest.findings().baseline());
  if (!failed_where_bisected && !evidence.FailedWhenRecorded()) return kNothingFailed;
  if (!failed_where_bisected && DiedOutsideCublas(evidence)) return kDiedOutsideAndCallsPass;
  if (!evidence.replayed()->substitutions().empty()) return kReplayWasSubstituted;
  if (failed_where_bisected) return kFailedOnlyWhereBisected;
  const bool is_guessed = !evidence.manifest.events(evidence.event).call().assumed().empty();
  return is_guessed ? kFieldsWereAssumed : kFailedOnlyInProgram;
}

reason::Undetermined WhyUndetermined(const Evidence& evidence) {
  using enum reason::Undetermined;
  const bool was_run_here = evidence.trials.outcome && !evidence.trials.lacks_gpu();
  if (was_run_here && evidence.replayed() == nullptr) return kReplayDecidedNothing;
  if (evidence.FailedAlone()) return kNoRuleExplainsIt;
  if (evidence.PassedWhenReplayed()) return AfterAPass(evidence);
  if (!evidence.FailedWhenRecorded()) return kNoFailureKnown;
  return DiedOutsideCublas(evidence) ? kDiedOutside : kNeedsReplay;
}

}  // namespace

Verdict Diagnose(const Evidence& evidence) {
  for (const auto rule : kRules) {
    if (MaybeVerdict verdict = rule(evidence)) return std::move(*verdict);
  }
  return {.reason = WhyUndetermined(evidence)};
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
