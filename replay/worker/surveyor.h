#pragma once

#include <functional>
#include <optional>

#include "core/run/runner.h"
#include "replay/protocol/survey.h"
#include "replay/worker/phase.h"

namespace gemmrepro {

// One lane of a survey: a stream, handles and memory of its own.
class Surveyor {
 public:
  // The host judges where `kernels` is null.
  Surveyor(const Driver& cuda, const Cublas& cublas, const Kernels* kernels,
           std::function<void(Phase)> enter);

  // Calls `announce` before each run. Throws CudaError once the context has faulted, which any
  // lane may have caused.
  CallSurvey Survey(const SurveyRequest& request, int index,
                    const std::function<void(const SurveyRun&)>& announce);
  void WarmUp();

 private:
  void CreateHandle(Entry entry);
  void MakeRoom(int64_t bytes);
  std::vector<SurveyRun> RunsToMake(const SurveyedCall& surveyed, const Call& call);
  RunResult Run(const SurveyedCall& surveyed, const Algorithm& algorithm);

  const Kernels* kernels_;
  std::function<void(Phase)> enter_;
  Handles handles_;
  Launcher launcher_;
  PinnableBlock results_{sizeof(CheckResults)};
  std::optional<DeviceBlock> memory_;
  std::optional<Arena> arena_;
  std::optional<Runner> runner_;
};

}  // namespace gemmrepro
