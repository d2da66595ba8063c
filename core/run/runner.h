#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/case/trial.h"
#include "core/run/inspector.h"
#include "core/run/launcher.h"

namespace gemmrepro {

// What the process that runs a trial brings to it.
struct RunSupport {
  const Operands* stored = nullptr;  // Else the data is generated.
  const Kernels* kernels = nullptr;  // Else the host judges.
  CheckResults* pinned = nullptr;    // See DeviceExecutor. It must outlive the stage.
  // Describes a bad element. Without that, the right answer is kept for the trials that follow.
  bool explain = true;
  // Where a reference product takes more multiply-adds, a lattice is judged. 0 judges all.
  int64_t most_terms = 0;
  // Called with true before each launch, and with false once the GPU has finished it.
  std::function<void(bool)> in_cublas;
  // Called once, with the status of the first launch. It may know which algorithm cuBLAS chose.
  std::function<Algorithm(int)> observe;
};

struct RunResult {
  int status = status::kSuccess;
  int cuda_error = 0;
  // An operand with bad memory, and whether that is an allocation which the call must overrun.
  std::optional<Role> out_of_bounds;
  bool is_too_short = false;
  std::optional<RedZone> overwritten;
  std::string not_judged;  // The reason, if the output was not.
  Judgement judgement;
  Algorithm algorithm;
  double seconds_per_call = 0;

  Result result() const;
};

// Gives a staged call the alpha and beta that go with the data, on the GPU if that is where they
// are.
void SetScalars(Queue queue, const RunData& data, Call& call);

// The subject without what a stage does not depend on: its algorithm and its workspace.
Case AsStaged(Case bare);
// Of a call whose pointers are real.
double SecondsPerCall(Launcher& launcher, const Call& call);

// Stages a GEMM, makes it and judges it. The stage stays for the next trial if that differs only in
// algorithm or workspace. Throws CudaError for a failure that is not the call's own.
class Runner {
 public:
  enum class WorkspaceIn : uint8_t { kArena, kOwnMemory };

  // Whatever lies in an arena takes no allocation, and a read past its end does not fault.
  explicit Runner(Launcher& launcher, Arena* arena = nullptr,
                  WorkspaceIn workspace_in = WorkspaceIn::kArena)
      : launcher_(launcher),
        arena_(arena),
        workspace_(launcher.queue().cuda, workspace_in == WorkspaceIn::kArena ? arena : nullptr) {}

  // Runs the algorithm that the subject names. To choose one is up to the caller.
  RunResult Run(const Case& subject, const TrialOptions& options, const RunSupport& support);
  // Frees the stage.
  void Clear();

 private:
  // All that a stage and its inspector depend on.
  struct StageKey {
    Case subject;
    PerRole<bool> slack_after{};
    const Kernels* kernels = nullptr;

    bool operator==(const StageKey&) const = default;
  };

  void Restage(const Case& subject, const TrialOptions& options, const RunSupport& support);
  RunResult RunOnce(const Case& subject, const TrialOptions& options, const RunSupport& support);
  void Launch(Call& call, const RunData& data, RunResult& result);

  Launcher& launcher_;
  Arena* arena_;
  Workspace workspace_;
  StageKey staged_;
  std::unique_ptr<Stage> stage_;
  std::unique_ptr<Inspector> inspector_;
};

}  // namespace gemmrepro
