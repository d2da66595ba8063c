#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/run/inspector.h"
#include "core/run/launcher.h"

namespace gemmrepro {

struct RunOptions {
  Coverage coverage = Coverage::kEveryProduct;
  const Operands* stored = nullptr;  // Else the data is generated.
  const Kernels* kernels = nullptr;  // Else the host judges.
  PerRole<bool> roomy{};
  bool explain = true;
  bool timed = false;
  // Called with true before each launch, and with false once the GPU has finished it.
  std::function<void(bool)> in_cublas;
  // Called after the first launch. It may know which algorithm cuBLAS chose.
  std::function<Algorithm()> observe;
};

struct RunResult {
  int status = status::kSuccess;
  int cuda_error = 0;
  std::string not_judged;  // The reason, if the output was not.
  std::optional<RedZone> overrun;
  Judgement judgement;
  Algorithm algorithm;
  double seconds_per_call = 0;

  bool failed() const {
    return status != status::kSuccess || cuda_error != 0 || overrun || judgement.bad() > 0 ||
           (!judgement.generated && judgement.overflowed > 0);
  }
};

// Stages a GEMM, makes it and judges it. The stage stays for the next call if that differs only in
// algorithm or workspace. Throws CudaError for a failure that is not the call's own.
class Runner {
 public:
  explicit Runner(Launcher& launcher) : launcher_(launcher), workspace_(launcher.queue().cuda) {}

  // No address in `recorded` is used, beyond its offset and its distance from the others.
  RunResult Run(const Call& recorded, const RunOptions& options);
  // Frees the stage.
  void Clear();

 private:
  void Restage(const Call& recorded, const RunOptions& options);
  RunResult RunStaged(const Call& recorded, const RunOptions& options);
  void Launch(Call& call, const Feed& feed, RunResult& result);
  double Time(const Call& call);

  Launcher& launcher_;
  Workspace workspace_;
  Call staged_;
  RunOptions staged_with_;
  std::unique_ptr<Stage> stage_;
  std::unique_ptr<Inspector> inspector_;
};

}  // namespace gemmrepro
