// Small questions about the schema's messages, which every layer above asks.
#pragma once

#include "core/case/result.h"
#include "core/oracle/judge.h"
#include "core/rules/validity.h"
#include "proto/bundle.pb.h"

namespace gemmrepro {

// Of a valid manifest.
const pb::Event& SubjectOf(const pb::Manifest& manifest);

// Whether the program saw that call, or the run around it, fail.
bool FailedWhenRecorded(const pb::Manifest& manifest, int event);
// Whether what the subject wrote is among the stored operands.
bool StoresOutputs(const pb::Manifest& manifest);
// Whether the run ended in a fault, a death or a hang, for which any of its calls may be to blame.
bool EndedBadly(const pb::Manifest& manifest);
// Among a call's assumed fields: its layouts and attributes were pieced together from other lines
// of cuBLASLt's log.
inline constexpr std::string_view kAssumedDescriptors = "descriptors";
// Whether it stands for the calls of a process that faulted before it had called cuBLAS.
bool IsOfDriver(const pb::Call& call);
bool ReturnedSuccess(const pb::Observation& observed);
// Whether PyTorch itself made the call, and not another library in its process. Without a backtrace
// of the call, that it was loaded has to do.
bool MadeByPyTorch(const pb::Manifest& manifest, int event);
// As PyTorchVersion() gives it; 0 where unknown.
int PyTorchVersionOf(const pb::Environment& environment);
// Whether cuBLAS declined the call, and so ran nothing.
bool IsRefusal(const pb::Outcome& outcome);

// The first where none has that ordinal, and an empty one where there is none at all.
const pb::Gpu& GpuOf(const pb::Environment& environment, int ordinal);

// What the rules of validity need to know of an event, and of its replay if there was one.
RuleContext RuleContextOf(const pb::Manifest& manifest, int event, const pb::Outcome& replay = {});

Result ResultOf(const pb::Outcome& outcome);
void SetResult(Result result, pb::Outcome& outcome);
// Stores the judgement, and the result that follows from it.
void SetJudgement(const Judgement& judgement, pb::Outcome& outcome);
void SetImpossible(const std::string& reason, pb::Outcome& outcome);

inline bool Passed(const pb::Outcome& outcome) { return outcome.result() == pb::RESULT_PASSED; }
inline bool Failed(const pb::Outcome& outcome) { return IsFailure(ResultOf(outcome)); }
// Whether it passed or failed.
inline bool IsDecided(const pb::Outcome& outcome) { return Passed(outcome) || Failed(outcome); }

// Whether the outcome cost a worker.
bool KillsWorker(const pb::Outcome& outcome);

// Whether two outcomes are the same kind of failure, so that one bug never turns into another.
bool SameFailure(const pb::Outcome& a, const pb::Outcome& b);

// Without the bulky parts, for findings that hold many outcomes and must fit a post.
pb::Outcome Abridged(pb::Outcome outcome);

// Beyond those that merely overflowed.
inline bool HasBadElements(const pb::Judgement& x) {
  return x.wrong() > 0 || x.unwritten() > 0 || x.non_finite() > 0;
}

}  // namespace gemmrepro
