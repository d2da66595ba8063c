#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/run/algorithm_space.h"
#include "core/run/row_probe.h"
#include "proto/read/stored_operands.h"
#include "replay/protocol/batch.h"
#include "replay/worker/phase.h"

namespace gemmrepro {

// Runs trials in a stream of its own, and turns whatever happens into an outcome.
class TrialRunner {
 public:
  TrialRunner(const Driver& cuda, const Cublas& cublas, pb::Gpu gpu,
              std::function<void(Phase)> enter);

  // Runs the trials whose indices `next` gives, and hands each outcome to `take`. It stops after
  // one that leaves the context unusable.
  void Run(const Batch& batch, const std::function<int()>& next,
           const std::function<void(int, pb::Outcome)>& take);
  Listing List(const ListRequest& request);
  void WarmUp();

 private:
  void CreateHandle(Entry entry);
  void LoadOperands(const std::string& path);
  const Kernels* KernelsFor(const Case& subject, const TrialOptions& options);
  const AlgorithmSpace& SpaceOf(const Case& subject);

  pb::Outcome OutcomeOf(const Batch& batch, const TrialOptions& options);
  void RunOne(const Batch& batch, const TrialOptions& options, pb::Outcome& outcome);
  void RunTogether(const Batch& batch, pb::Outcome& outcome);
  void Query(const Case& subject, pb::Outcome& outcome);
  bool ChooseAlgorithm(const TrialOptions& options, Case& subject, pb::Outcome& outcome);
  void RestoreAlgorithm(const Provenance& recorded, Case& subject, pb::Outcome& outcome);
  // `largest` is given for a trial of one batch size, and is the call whose memory that runs in.
  void Multiply(const Case& subject, const Case* largest, const TrialOptions& options,
                bool with_stored_data, pb::Outcome& outcome);

  const Driver& cuda_;
  const Cublas& cublas_;
  pb::Gpu gpu_;
  std::function<void(Phase)> enter_;
  Handles handles_;
  Launcher launcher_;
  Runner runner_;
  RowProbe row_probe_;
  std::optional<std::unique_ptr<Kernels>> kernels_;  // Holds null if they cannot be loaded.
  std::optional<AlgorithmSpace> space_;              // Of the batch being run.
  std::optional<Bundle> source_;
  std::unique_ptr<StoredOperands> operands_;
};

}  // namespace gemmrepro
