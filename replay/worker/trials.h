#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/run/runner.h"
#include "replay/worker/algorithms.h"
#include "proto/read/stored_operands.h"

namespace gemmrepro {

enum class Phase : uint8_t { kOwnWork, kCreatingHandle, kInCublas };

// Runs trials on this process's context, and turns whatever happens into an outcome.
class Trials {
 public:
  Trials(const Driver& cuda, const Cublas& cublas, int capability,
         std::function<void(Phase)> enter);

  // Runs the trials whose indices `next` gives, and hands each outcome to `take`. It stops after
  // one that leaves the context unusable.
  void Run(const pb::Batch& batch, const std::function<int()>& next,
           const std::function<void(int, pb::Outcome)>& take);
  pb::Listing List(const pb::ListRequest& request);
  void WarmUp();

 private:
  void CreateHandle(Entry entry);
  const Kernels* KernelsFor(const pb::Batch& batch, const Call& call);
  void RunOne(const pb::Batch& batch, const pb::Trial& trial, Call call, pb::Outcome& outcome);
  bool ChooseAlgorithm(const pb::Batch& batch, const pb::Trial& trial, Call& call,
                       pb::Outcome& outcome);
  void RestoreAlgorithm(const pb::Batch& batch, Call& call, pb::Outcome& outcome);
  void Multiply(const pb::Batch& batch, const Call& call, pb::Outcome& outcome);
  const AlgorithmSpace& SpaceOf(const Call& call);

  const Driver& cuda_;
  const Cublas& cublas_;
  int capability_;
  std::function<void(Phase)> enter_;
  Handles handles_;
  Launcher launcher_;
  Runner runner_;
  std::optional<std::unique_ptr<Kernels>> kernels_;
  std::optional<AlgorithmSpace> space_;  // Of the batch being run.
  std::optional<Bundle> source_;
  std::unique_ptr<StoredOperands> operands_;
};

// Sets the result from the judgement, which it stores.
void SetJudgement(const Judgement& judgement, pb::Outcome& outcome);

}  // namespace gemmrepro
