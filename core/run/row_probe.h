// Shows whether a row's bits depend on the batch that it is in. A row is PyTorch's: a column of B
// and of D, or in a batched call one whole product.
//
// All rows get the same data, at every batch size, so all must have the same output. In half of
// each row's sums the terms cancel. What is left there is the rounding alone, which shows the order
// of summation even in an output of 16 bits.
#pragma once

#include <memory>
#include <vector>

#include "core/run/runner.h"

namespace gemmrepro {

struct RowResult {
  RunResult run;            // It is not judged.
  uint64_t bits = 0;        // A hash of the first row's output.
  bool rows_agree = false;  // Every other row has the same.
};

class RowProbe {
 public:
  explicit RowProbe(Launcher& launcher) : launcher_(launcher), workspace_(launcher.queue().cuda) {}

  // D must be in column order, unless it is batched.
  // Makes the call of `sized` in the memory of `largest`, which is the same call with a batch that
  // is no smaller. That memory and its data stay for the next run.
  RowResult Run(const Case& largest, const Case& sized, bool timed, const RunSupport& support);
  void Clear() { stage_.reset(); }

 private:
  void WriteInputs(const Call& call);
  void ReadOutput(const Call& call, RowResult& result);

  Launcher& launcher_;
  Workspace workspace_;
  Case staged_;
  std::unique_ptr<Stage> stage_;
  PerRole<Matrix> written_{};  // The shape in which each input has its data.
  std::vector<char> bytes_;
};

}  // namespace gemmrepro
