#include "proto/read/queries.h"

#include <algorithm>

#include "core/call/names.h"
#include "proto/read/convert.h"
#include "proto/write/encode.h"

namespace gemmrepro {

const pb::Event& SubjectOf(const pb::Manifest& manifest) {
  return manifest.events(static_cast<int>(manifest.subject()));
}

bool FailedWhenRecorded(const pb::Manifest& manifest, int event) {
  const bool was_only_asked_for =
      IsOneOf(manifest.trigger(), pb::TRIGGER_NONE, pb::TRIGGER_SELECTED, pb::TRIGGER_REQUESTED);
  return manifest.events(event).observed().status() != status::kSuccess || !was_only_asked_for;
}

bool EndedBadly(const pb::Manifest& manifest) {
  return IsOneOf(manifest.trigger(), pb::TRIGGER_DEVICE_FAULT, pb::TRIGGER_PROCESS_DEATH,
                 pb::TRIGGER_HANG);
}

bool ReturnedSuccess(const pb::Observation& observed) {
  return observed.has_status() && observed.status() == status::kSuccess;
}

bool UsedPyTorch(const pb::Environment& environment) {
  return std::ranges::count(environment.frameworks(), "torch", &pb::Pair::name) > 0;
}

const pb::Gpu& GpuOf(const pb::Environment& environment, int ordinal) {
  const auto found = std::ranges::find(environment.gpus(), ordinal, &pb::Gpu::ordinal);
  return found != environment.gpus().end() ? *found
         : environment.gpus().empty()      ? pb::Gpu::default_instance()
                                           : environment.gpus(0);
}

bool KillsWorker(const pb::Outcome& outcome) {
  return IsSticky(outcome.cuda_error()) || outcome.result() == pb::RESULT_CRASH ||
         outcome.result() == pb::RESULT_HANG;
}

RuleContext RuleContextOf(const pb::Manifest& manifest, int event, const pb::Outcome& replay) {
  const pb::Event& x = manifest.events(event);
  const bool program_multiplied =
      ReturnedSuccess(x.observed()) && IsGemm(*FindEntry(x.call().entry()));
  return {.capability = GpuOf(manifest.environment(), x.observed().device()).compute_capability(),
          .cublas_version = program_multiplied ? 0 : x.observed().cublas_version(),
          .accepted = replay.has_judgement() ||
                      (program_multiplied && replay.result() != pb::RESULT_BAD_STATUS)};
}

static_assert(static_cast<int>(Result::kRejected) == pb::Result_MAX, "the two enums differ");

// A later version may have written a result that this one does not know.
Result ResultOf(const pb::Outcome& outcome) {
  return pb::Result_IsValid(outcome.result()) ? static_cast<Result>(outcome.result())
                                              : Result::kNotRun;
}

void SetResult(Result result, pb::Outcome& outcome) {
  outcome.set_result(static_cast<pb::Result>(result));
}

void SetJudgement(const Judgement& judgement, pb::Outcome& outcome) {
  *outcome.mutable_judgement() = Parsed<pb::Judgement>(EncodeJudgement(judgement));
  outcome.set_checksum(judgement.checksum);
  SetResult(ResultOf(judgement), outcome);
  if (outcome.result() == pb::RESULT_NOT_JUDGED)
    outcome.set_reason("every element has an input that is NaN or Inf");
}

void SetImpossible(const std::string& reason, pb::Outcome& outcome) {
  outcome.set_result(pb::RESULT_IMPOSSIBLE);
  outcome.set_fidelity(pb::FIDELITY_IMPOSSIBLE);
  outcome.set_reason(reason);
}

bool SameFailure(const pb::Outcome& a, const pb::Outcome& b) {
  if (!Failed(a) || a.result() != b.result()) return false;
  switch (a.result()) {
    case pb::RESULT_BAD_STATUS:
      return a.status() == b.status();
    case pb::RESULT_DEVICE_FAULT:
      return a.cuda_error() == b.cuda_error();
    case pb::RESULT_CRASH:
      return a.signal() == b.signal();
    case pb::RESULT_OVERRUN:
      return a.operand() == b.operand();
    case pb::RESULT_WRONG_RESULT:
      return (a.judgement().wrong() > 0) == (b.judgement().wrong() > 0);
    default:
      return true;
  }
}

pb::Outcome Abridged(pb::Outcome outcome) {
  if (outcome.has_algorithm()) outcome.mutable_algorithm()->clear_raw();
  if (outcome.has_judgement()) outcome.mutable_judgement()->clear_map();
  outcome.clear_checksum();
  outcome.clear_seconds();
  return outcome;
}

}  // namespace gemmrepro
