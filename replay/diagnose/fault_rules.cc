// Kernels run long after their launch, so the call that reports a fault is often not the one that
// caused it. This decides whether the recorded GEMMs can be cleared of one.
#include <algorithm>

#include "core/base/text.h"
#include "replay/diagnose/rules.h"

namespace gemmrepro {
namespace {

bool LooksLikeGemmKernel(std::string_view kernel) {
  return std::ranges::any_of(std::array{"gemm", "gemv", "nvjet", "cutlass", "cublas", "splitK",
                                        "xmma", "dot_kernel", "reduce_1Block"},
                             [&](const char* part) { return Contains(kernel, part); });
}

// The GEMMs that ran on a live context and were not seen to finish.
int64_t Suspects(const Evidence& evidence) {
  return std::ranges::count_if(evidence.manifest.events(), [](const pb::Event& event) {
    const pb::Observation& x = event.observed();
    return event.call().has_a() && x.error_before() == 0 &&
           (!x.synchronized() || x.error_after() != 0);
  });
}

bool NoReplayFaulted(const Evidence& evidence) {
  const auto is_clean = [](const pb::Outcome& x) {
    return IsOneOf(x.result(), pb::RESULT_PASSED, pb::RESULT_NOT_JUDGED, pb::RESULT_BAD_STATUS);
  };
  const int events = evidence.manifest.events_size();
  if (events == 1) return evidence.replayed() != nullptr && is_clean(*evidence.replayed());
  return std::ssize(evidence.trials.outcomes) == events &&
         std::ranges::all_of(evidence.trials.outcomes, is_clean);
}

// A pass there says nothing about the kernels that the program ran.
bool ReplayedOnAnotherStack(const Evidence& evidence) {
  const std::optional<pb::Hello>& here = evidence.trials.machine;
  const auto differ = [](int then, int now) { return then > 0 && now > 0 && then != now; };
  return here && (differ(evidence.observed.cublas_version(), here->cublas_version()) ||
                  differ(evidence.gpu.compute_capability(),
                         GpuOf(here->environment(), 0).compute_capability()));
}

// The GPU was healthy just before the call and dead just after, or a replay of it faults too.
bool IsThisCallsFault(const Evidence& evidence) {
  const pb::Observation& x = evidence.observed;
  if (x.synchronized() && x.error_before() == 0 && x.error_after() != 0) return true;
  return (evidence.replayed() != nullptr && KillsWorker(*evidence.replayed())) ||
         KillsWorker(evidence.manifest.findings().baseline());
}

}  // namespace

MaybeVerdict EarlierKernel(const Evidence& evidence) {
  if (evidence.Fault() == 0 || IsThisCallsFault(evidence)) return std::nullopt;
  using Proof = reason::EarlierKernel::Proof;
  const auto innocent = [](pb::Confidence confidence, Proof proof) {
    return Verdict{pb::CAUSE_EARLIER_KERNEL, confidence, reason::EarlierKernel{proof}};
  };
  if (evidence.Fault() == cuda_error::kAssert)
    return innocent(pb::CONFIDENCE_CERTAIN, Proof::kAssert);
  const int64_t suspects = Suspects(evidence);
  if (suspects == 0) return innocent(pb::CONFIDENCE_CERTAIN, Proof::kNoSuspects);
  const std::string& kernel = evidence.manifest.process().faulting_kernel();
  if (!kernel.empty() && !LooksLikeGemmKernel(kernel))
    return innocent(pb::CONFIDENCE_CERTAIN, Proof::kNamedKernel);

  // The bundle alone cannot tell, so it is up to the replay.
  if (evidence.FailedAlone()) return std::nullopt;
  if (!NoReplayFaulted(evidence)) return Verdict{.reason = reason::FaultNotReplayed{suspects}};
  if (ReplayedOnAnotherStack(evidence)) return Verdict{.reason = reason::FaultReplayedElsewhere{}};
  return innocent(pb::CONFIDENCE_LIKELY, Proof::kReplaysPassed);
}

}  // namespace gemmrepro
