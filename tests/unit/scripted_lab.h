#pragma once

#include <functional>

#include "core/call/placement.h"
#include "proto/read/convert.h"
#include "replay/lab/lab.h"

namespace gemmrepro {

// A lab with no GPU, worker or real time. A script says what each trial does. As in a real lab, a
// call whose memory is bad faults, whatever the script would say.
class ScriptedLab final : public Lab {
 public:
  // Gets the call, and the algorithm that runs it.
  using Script = std::function<Result(const Call&, const Config&)>;

  // The heuristic's choice. The lab also has ids 1 and 2, each with every split-K count.
  static constexpr Config kUsualAlgorithm = {{/*id=*/2, /*tile=*/0, /*split_k=*/4}};

  explicit ScriptedLab(Script script) : script_(std::move(script)) {
    hello_.set_cublas_version(CublasVersion(13, 1));
    pb::Gpu& gpu = *hello_.mutable_environment()->add_gpus();
    gpu.set_compute_capability(90);
    gpu.set_sms(132);
  }

  const pb::Hello& Hello() override { return hello_; }
  void Refresh() override { trials_in_process = 0; }
  bool Interrupted() const override { return trials_run >= interrupt_after; }
  double Seconds() const override { return seconds_per_trial * trials_run; }

  Listing List(const ListRequest& request) override {
    const uint64_t all_counts = (uint64_t{1} << request.scope.split_k.size()) - 1;
    return {.split_k = request.scope.split_k,
            .ids = {1, 2},
            .families = {{{{1}}, all_counts}, {{{2}}, all_counts}}};
  }

  std::vector<pb::Outcome> Run(const Batch& batch) override {
    std::vector<pb::Outcome> outcomes(batch.trials.size());
    const Call call = CallOf(batch.subject);
    for (size_t i = 0; i < outcomes.size() && !Interrupted();
         ++i, ++trials_run, ++trials_in_process) {
      if (batch.trials[i].only_chooses) {
        SetResult(Result::kNotJudged, outcomes[i]);
        continue;
      }
      const bool names_own = call.algorithm.present && !batch.trials[i].heuristic_mask;
      const Config config =
          batch.trials[i].pinned.value_or(names_own ? call.algorithm.config : kUsualAlgorithm);
      outcomes[i] =
          OutcomeOf(FirstOutOfBounds(call) ? Result::kDeviceFault : script_(call, config));
      *outcomes[i].mutable_algorithm() = ToMessage(config);
    }
    return outcomes;
  }

  SurveyResult Survey(const SurveyRequest& /*request*/) override { return {}; }

  double seconds_per_trial = 1e-3;
  int interrupt_after = INT32_MAX;
  int trials_run = 0;
  int trials_in_process = 0;  // Since the last Refresh().

 private:
  pb::Outcome OutcomeOf(Result result) const {
    pb::Outcome outcome;
    SetResult(result, outcome);
    outcome.set_fidelity(pb::FIDELITY_SAME);
    outcome.set_seconds(seconds_per_trial);
    if (result == Result::kDeviceFault) outcome.set_cuda_error(cuda_error::kIllegalAddress);
    if (result == Result::kBadStatus) outcome.set_status(status::kNotSupported);
    if (result == Result::kWrongResult) outcome.mutable_judgement()->set_wrong(1);
    return outcome;
  }

  Script script_;
  pb::Hello hello_;
};

// For scripts: a wrong result where the condition holds.
inline Result WrongIf(bool condition) { return condition ? Result::kWrongResult : Result::kPassed; }

inline Result AlwaysRight(const Call& /*call*/, const Config& /*config*/) {
  return Result::kPassed;
}

}  // namespace gemmrepro
