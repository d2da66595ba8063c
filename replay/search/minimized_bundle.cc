#include "replay/search/minimized_bundle.h"

#include "core/base/error.h"
#include "proto/read/convert.h"
#include "proto/read/stored_operands.h"

namespace gemmrepro {
namespace {

// What would have made the recorder write a bundle of such a failure.
pb::Trigger TriggerFor(Result result) {
  switch (result) {
    case Result::kBadStatus:
      return pb::TRIGGER_STATUS;
    case Result::kNoAlgorithm:
      return pb::TRIGGER_NO_ALGORITHM;
    case Result::kWrongResult:
    case Result::kOverrun:
      return pb::TRIGGER_WRONG_RESULT;
    case Result::kNonFinite:
      return pb::TRIGGER_NON_FINITE_OUTPUT;
    case Result::kDeviceFault:
      return pb::TRIGGER_DEVICE_FAULT;
    case Result::kCrash:
      return pb::TRIGGER_PROCESS_DEATH;
    case Result::kHang:
      return pb::TRIGGER_HANG;
    default:
      return pb::TRIGGER_NONE;
  }
}

pb::Observation ObservationOf(const pb::Outcome& outcome, const pb::Hello& lab) {
  pb::Observation observed;
  observed.set_cublas_version(lab.cublas_version());
  observed.set_device(GpuOf(lab.environment(), 0).ordinal());
  observed.set_synchronized(true);
  observed.set_in_flight(IsOneOf(ResultOf(outcome), Result::kCrash, Result::kHang));
  if (!observed.in_flight()) observed.set_status(outcome.status());
  observed.set_error_after(IsSticky(outcome.cuda_error()) ? outcome.cuda_error() : 0);
  if (outcome.has_judgement()) *observed.mutable_judgement() = outcome.judgement();
  return observed;
}

}  // namespace

pb::Manifest ManifestOfFailure(const std::vector<Case>& suspects, const pb::Outcome& outcome,
                               const pb::Hello& lab) {
  pb::Manifest manifest;
  manifest.set_writer(GEMMREPRO_VERSION);
  manifest.set_trigger(TriggerFor(ResultOf(outcome)));
  *manifest.mutable_environment() = lab.environment();
  manifest.mutable_process()->set_signal(outcome.signal());
  Case all;
  for (const Case& suspect : suspects) {
    AppendStep(all, suspect);
    pb::Event& event = *manifest.add_events();
    *event.mutable_call() = ToMessage(all);
    *event.mutable_observed() = ObservationOf(outcome, lab);
  }
  return manifest;
}

Bundle BundleOf(const Minimized& minimized, const pb::Hello& lab, const Bundle* inputs_from) {
  pb::Manifest manifest = ManifestOfFailure({minimized.subject}, minimized.outcome, lab);
  manifest.set_source(pb::SOURCE_MINIMIZED);
  if (inputs_from == nullptr) return Bundle::Make(manifest);

  StoredOperands stored(*inputs_from);
  const Operands* cropped = stored.InputsFor(minimized.subject);
  if (cropped == nullptr) throw Error("the stored operands do not fit the smaller call");
  std::vector<OperandData> inputs = cropped->list();
  std::erase_if(inputs, [](const OperandData& operand) { return operand.output; });
  return Bundle::Make(manifest, inputs);
}

}  // namespace gemmrepro
