#include "replay/worker/outcome_of_run.h"

#include "proto/read/convert.h"
#include "proto/read/queries.h"

namespace gemmrepro {
namespace {

std::string_view WhereWritten(RedZone::Side side) {
  if (side == RedZone::kBetween) return "into the padding of";
  return side == RedZone::kBefore ? "before the start of" : "past the end of";
}

}  // namespace

void StoreRun(const RunResult& run, pb::Outcome& outcome) {
  const Result result = run.result();
  SetResult(result, outcome);
  outcome.set_status(run.status);
  outcome.set_cuda_error(run.cuda_error);
  outcome.set_seconds_per_call(run.seconds_per_call);
  if (run.algorithm.present) *outcome.mutable_algorithm() = ToMessage(run.algorithm);
  if (run.out_of_bounds) outcome.set_operand(std::string(InfoOf(*run.out_of_bounds).name));
  if (IsOneOf(result, Result::kDeviceFault, Result::kBadStatus)) return;
  if (run.overwritten) {
    const auto& role = InfoOf(run.overwritten->role);
    outcome.set_operand(std::string(role.name));
    outcome.set_reason(Format("it wrote {} {}", WhereWritten(run.overwritten->side), role.label));
  } else if (run.is_too_short) {
    outcome.set_reason(Format("{} reaches past its allocation, though not far enough to fault here",
                              InfoOf(*run.out_of_bounds).label));
  } else if (!run.not_judged.empty()) {
    outcome.set_reason(run.not_judged);
  } else {
    SetJudgement(run.judgement, outcome);
  }
}

}  // namespace gemmrepro
