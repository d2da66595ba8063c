#include "replay/search/without_gpu.h"

#include "core/call/placement.h"
#include "proto/read/stored_operands.h"

namespace gemmrepro {
namespace {

// About two minutes' work for 16 cores.
constexpr int64_t kMostTermsOnHost = int64_t{1} << 36;

}  // namespace

pb::Outcome JudgeStoredOutput(const Bundle& bundle, int64_t most_terms) {
  const std::vector<Call> parts =
      PartsOf(CallOf(bundle.calls(), static_cast<int>(bundle.manifest().subject())));
  const JudgeOptions options{.most_terms = most_terms / std::ssize(parts)};
  int64_t terms = 0;
  for (const Call& x : parts)
    terms = Plus(terms,
                 TermsToJudge({.m = x.m(), .n = x.n(), .k = x.k(), .batch = x.batch()}, options));
  pb::Outcome outcome;
  outcome.set_reason(terms > most_terms ? "the stored output is too large to judge with no GPU"
                                        : WhyNotJudged(parts, Data::kReal));
  if (outcome.reason().empty())
    SetJudgement(JudgeOnHost(parts, StoredOperands(bundle).operands(), options), outcome);
  // A right output then says nothing about what cuBLAS does here and now.
  if (!Failed(outcome)) outcome.set_result(pb::RESULT_NOT_RUN);
  return outcome;
}

pb::Outcome JudgeWithoutGpu(const Bundle& bundle) {
  const auto event = static_cast<int>(bundle.manifest().subject());
  const Call call = CallOf(bundle.calls(), event);
  const std::vector<Violation> violations =
      CheckCall(call, RuleContextOf(bundle.manifest(), event));
  pb::Outcome outcome;
  if (!violations.empty()) {
    outcome.set_result(pb::RESULT_INVALID);
    outcome.set_reason(violations.front().rule);
  } else if (UsesHostMemory(call) &&
             GpuOf(bundle.manifest().environment(), bundle.subject().observed().device())
                 .reads_host_memory()) {
    outcome.set_reason("the recorded GPU could read the host's memory, where an operand is");
  } else if (const std::optional<Role> role = FirstOutOfBounds(call)) {
    outcome.set_result(pb::RESULT_OVERRUN);
    outcome.set_operand(std::string(InfoOf(*role).name));
  } else if (bundle.HasOutputs()) {
    outcome = JudgeStoredOutput(bundle, kMostTermsOnHost);
  }
  return outcome;
}

}  // namespace gemmrepro
