#include "replay/search/algorithm_that_ran.h"

#include <map>

#include "core/call/geometry.h"
#include "core/system/privacy.h"
#include "replay/search/experiment.h"

namespace gemmrepro {
namespace {

using Basis = AlgorithmThatRan::Basis;

// One product of 32,768 cubed.
constexpr int64_t kMostTermsToObserve = int64_t{1} << 45;

std::map<std::string, std::string> SteeringVariables(const pb::Environment& environment) {
  std::map<std::string, std::string> values;
  for (const pb::Pair& variable : environment.variables()) {
    const bool steers = MayApply(variable.name(), variable.value()) ||
                        variable.name() == "CUBLASLT_HEURISTICS_LUT_FILE";
    if (steers) values[variable.name()] = variable.value();
  }
  return values;
}

std::optional<Basis> WhyItMayChooseOtherwise(const pb::Hello& here, const Bundle& bundle) {
  if (!here.no_gpu().empty()) return Basis::kNoGpu;
  const pb::Environment& recorded = bundle.manifest().environment();
  const pb::Observation& observed = bundle.subject().observed();
  const pb::Gpu& then = GpuOf(recorded, observed.device());
  const pb::Gpu& now = GpuOf(here.environment(), 0);
  if (then.name() != now.name() || then.sms() != now.sms() || observed.sm_share() != 0)
    return Basis::kOtherGpu;
  if (observed.cublas_version() != here.cublas_version()) return Basis::kOtherCublas;
  if (SteeringVariables(recorded) != SteeringVariables(here.environment()))
    return Basis::kOtherVariables;
  return std::nullopt;
}

}  // namespace

AlgorithmThatRan FindAlgorithmThatRan(const Bundle& bundle,
                                      const std::function<std::unique_ptr<Lab>()>& make_lab) {
  const pb::Manifest& manifest = bundle.manifest();
  const pb::Event& event = bundle.subject();
  if (event.observed().guarding() == pb::GUARDING_STEERED && event.observed().has_replacement())
    return {Basis::kChosenByGuard, event.observed().replacement()};
  // A call that was only selected does not say whether the guard steered it.
  if (manifest.recorded_with().guard() && event.observed().guarding() == pb::GUARDING_NONE)
    return {Basis::kMayBeSteered};
  if (event.call().has_algorithm()) return {Basis::kNamedByCall, event.call().algorithm()};
  const Specimen specimen = SpecimenOf(bundle, static_cast<int>(manifest.subject()));
  const Call call = CallOf(specimen.subject);
  if (manifest.source() != pb::SOURCE_RECORDED || !IsGemm(call.entry) ||
      !ReturnedSuccess(event.observed()) || EndedBadly(manifest))
    return {Basis::kDidNotRunCleanly};
  if (TermsOf(call) > kMostTermsToObserve) return {Basis::kTooLarge};

  const std::unique_ptr<Lab> lab = make_lab();
  if (const std::optional<Basis> obstacle = WhyItMayChooseOtherwise(lab->Hello(), bundle))
    return {*obstacle};
  const pb::Outcome outcome =
      Experiment(*lab, specimen).Try({specimen.subject, {.observe_algorithm = true}});
  const bool has_run = outcome.has_judgement() || outcome.result() == pb::RESULT_NOT_JUDGED;
  // Autotuning chooses by the clock, and so need not choose alike twice.
  if (!has_run || outcome.fidelity() != pb::FIDELITY_SAME ||
      call[Setting::gemm_algo] == gemm_algo::kAutotune)
    return {Basis::kReplayDiffers};
  if (!outcome.has_algorithm()) return {Basis::kNotLogged};
  return {Basis::kSeenInReplay, outcome.algorithm()};
}

}  // namespace gemmrepro
