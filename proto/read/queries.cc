#include "proto/read/queries.h"

#include <algorithm>
#include <utility>

#include "core/call/names.h"
#include "proto/read/convert.h"
#include "proto/write/encode.h"

namespace gemmrepro {

const pb::Event& SubjectOf(const pb::Manifest& manifest) {
  return manifest.events(static_cast<int>(manifest.subject()));
}

bool StoresOutputs(const pb::Manifest& manifest) {
  return std::ranges::any_of(manifest.operands(), &pb::Operand::output);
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

bool IsOfDriver(const pb::Call& call) {
  return call.name_only() && !call.entry().starts_with("cublas");
}

bool ReturnedSuccess(const pb::Observation& observed) {
  return observed.has_status() && observed.status() == status::kSuccess;
}

bool MadeByPyTorch(const pb::Manifest& manifest, int event) {
  if (std::ranges::count(manifest.environment().frameworks(), "torch", &pb::Pair::name) == 0)
    return false;
  const bool has_caller =
      std::cmp_equal(event, manifest.subject()) && !manifest.backtrace().empty();
  return !has_caller || manifest.backtrace(0).library().starts_with("libtorch");
}

int PyTorchVersionOf(const pb::Environment& environment) {
  const auto torch = std::ranges::find(environment.frameworks(), "torch", &pb::Pair::name);
  if (torch == environment.frameworks().end()) return 0;
  const std::vector<std::string_view> parts = Split(torch->value(), '.');
  const auto number = [&](size_t part) {
    return static_cast<int>(std::clamp<int64_t>(ParseInteger(parts[part]).value_or(0), 0, 99));
  };
  return parts.size() >= 2 ? PyTorchVersion(number(0), number(1)) : 0;
}

bool IsRefusal(const pb::Outcome& outcome) {
  return outcome.result() == pb::RESULT_NO_ALGORITHM ||
         (outcome.result() == pb::RESULT_BAD_STATUS && status::IsRefusal(outcome.status()));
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
  const bool program_multiplied = ReturnedSuccess(x.observed()) && IsGemm(*EntryOf(x.call()));
  return {.capability = GpuOf(manifest.environment(), x.observed().device()).compute_capability(),
          .cublas_version = program_multiplied ? 0 : x.observed().cublas_version(),
          .accepted = replay.has_judgement() ||
                      (program_multiplied && replay.result() != pb::RESULT_BAD_STATUS),
          .has_newer_library = IsNewerThanTables(x.observed().cublas_version())};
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
  outcome.clear_logged_reason();
  outcome.clear_checksum();
  outcome.clear_seconds();
  return outcome;
}

}  // namespace gemmrepro
