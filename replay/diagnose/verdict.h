// A verdict is data: a cause, how sure it is, and the reason that led there. The report puts it
// into words (replay/report/verdict_words.cc). docs/extending.md shows how to add one.
#pragma once

#include <variant>

#include "replay/diagnose/evidence.h"
#include "replay/diagnose/stack.h"

namespace gemmrepro {

// Each reason holds what its words need, beyond what the evidence says plainly.
namespace reason {

// The call's own arguments and memory.

struct BreaksRules {
  Violation::Kind kind;
};
struct BadMemory {
  Role role;
};
struct FreedWorkspace {};
struct AlignmentCures {};
struct WorkspaceTooSmall {};
struct NoKernel {};
struct SharedWorkspace {
  int other_event;
};
struct DroppedWorkspace {};
struct HostMemoryMayBeFreed {
  Role role;
};
struct AlphaInWrongType {};
struct AlgorithmDoesNotFit {};
struct OtherFunctionRefused {};
struct RefusedWithAReason {};
struct MisusedHandle {
  int event;
};

// The order of launches, waits and frees.

struct UnorderedWrites {
  bool is_workspace;
};
struct InputChanged {};
struct UnmappedWhileQueued {
  Role role;
};

// The machine.

struct BadStack {
  StackProblem problem;
  bool passes_on_this_stack = false;
};
struct LibraryLacksFeature {
  std::string lack;
};
struct FaultyGpu {};
struct BitsDiffered {};
struct MemoryFull {};
struct AllocationFailedWithRoomLeft {};

// A fault on the GPU.

struct EarlierKernel {
  enum class Proof : uint8_t { kAssert, kNoSuspects, kNamedKernel, kReplaysPassed };
  Proof proof;
};
struct FaultNotReplayed {
  int64_t suspects;  // The GEMMs that could have caused it.
};
struct FaultReplayedElsewhere {};
// No listed GEMM faults, and that does not clear the GEMMs.
struct FaultInAGap {
  enum class Gap : uint8_t {
    kKernelIsAGemm,
    kOnlyGemmsRan,
    kCallsInGraphs,
    kGraphWasRunning,
    kUnreadArrays,
    kCallsDropped,
    kShareOfGpu,
    kOtherFunction
  };
  Gap gap;
};

// NaN and Inf.

struct NonFiniteInputs {};
struct LikelyOverflow {};
struct Overflow {
  // Whether the result would fit, and only the partial sums of split-K do not.
  bool in_partial_sums = false;
  std::optional<int> reduction;  // The scheme that keeps them narrow, where it is known.
};

// cuBLAS itself.

struct FailedInProgram {};
struct FailsAlone {
  bool one_change_cures = false;
};

// No cause is shown.

enum class Undetermined : uint8_t {
  kReplayDecidedNothing,
  kNoRuleExplainsIt,
  kReplayMetAnotherFailure,
  kFlakesWhateverTheCall,
  kFailsOnlyTogether,
  kOnlyANameIsKnown,
  kBitsDifferedInCompany,
  // After a replay that passed.
  kNothingFailed,
  kStoredOutputIsWrong,
  kRaceIsNowOrdered,
  kDiedOutsideAndCallsPass,
  kReplayWasSubstituted,
  kFailedOnlyWhereBisected,
  kFieldsWereAssumed,
  kRanOnAShare,
  kFailedOnlyInProgram,
  // With no replay.
  kNoFailureKnown,
  kRightWithExactData,
  kInputsCannotOverflow,
  kDiedOutside,
  kNeedsReplay,
};

}  // namespace reason

using Reason = std::variant<
    reason::Undetermined, reason::BreaksRules, reason::BadMemory, reason::FreedWorkspace,
    reason::AlignmentCures, reason::WorkspaceTooSmall, reason::NoKernel, reason::SharedWorkspace,
    reason::DroppedWorkspace, reason::HostMemoryMayBeFreed, reason::AlphaInWrongType,
    reason::AlgorithmDoesNotFit, reason::OtherFunctionRefused, reason::RefusedWithAReason,
    reason::MisusedHandle, reason::LibraryLacksFeature, reason::FaultyGpu, reason::BadStack,
    reason::MemoryFull, reason::AllocationFailedWithRoomLeft, reason::EarlierKernel,
    reason::FaultNotReplayed, reason::FaultReplayedElsewhere, reason::FaultInAGap,
    reason::NonFiniteInputs, reason::LikelyOverflow, reason::Overflow, reason::FailedInProgram,
    reason::FailsAlone, reason::UnorderedWrites, reason::UnmappedWhileQueued, reason::InputChanged,
    reason::BitsDiffered>;

struct Verdict {
  pb::Cause cause = pb::CAUSE_UNDETERMINED;
  pb::Confidence confidence = pb::CONFIDENCE_NONE;
  Reason reason;
};

// One set of rules serves every command.
Verdict Diagnose(const Evidence& evidence);

// What else the bundle shows to be wrong, whether or not it has a part in the failure.
std::vector<Verdict> OtherProblems(const Evidence& evidence, const Verdict& verdict);

pb::Cause CauseOf(Violation::Kind kind);

}  // namespace gemmrepro
