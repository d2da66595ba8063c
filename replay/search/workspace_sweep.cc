#include <algorithm>
#include <map>

#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "proto/read/convert.h"
#include "replay/search/bisection.h"
#include "replay/search/edits.h"
#include "replay/search/logic/intervals.h"

namespace gemmrepro {
namespace {

constexpr int64_t kLargestTried = 256 * kMiB;
constexpr size_t kFewestSizes = 8;

// Sizes are of one class when the same algorithm does the same thing.
class SizeClasses {
 public:
  int Of(const pb::Outcome& outcome) {
    if (outcome.result() == pb::RESULT_NOT_RUN) return -1;
    const auto same = [&](const pb::Outcome& known) {
      const bool alike =
          IsFailure(known) ? SameFailure(known, outcome) : known.result() == outcome.result();
      return alike &&
             ToAlgorithm(known.algorithm()).config == ToAlgorithm(outcome.algorithm()).config;
    };
    const auto found = std::ranges::find_if(examples, same);
    if (found != examples.end()) return static_cast<int>(found - examples.begin());
    examples.push_back(outcome);
    return static_cast<int>(examples.size()) - 1;
  }

  std::vector<pb::Outcome> examples;
};

std::string PasteFor(const Bisection& bisection, int64_t bytes) {
  const bool lt = IsLt(bisection.call().entry);
  // PyTorch reads both variables itself, in KiB, and hands cuBLAS a workspace of that size.
  if (bisection.UnderPyTorch() && bytes % kKiB == 0) {
    return Format("export CUBLAS_WORKSPACE_CONFIG=:{}:1{}", bytes / kKiB,
                  lt ? Format(" CUBLASLT_WORKSPACE_SIZE={}", bytes / kKiB) : "");
  }
  if (!lt)
    return Format("cublasSetWorkspace(handle, workspace, {});  // after any cublasSetStream",
                  bytes);
  return Format("size_t workspace_size = {};  // for cublasLtMatmul{}", bytes,
                bisection.heuristic_chose ? " and CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES" : "");
}

// From each interval that passes, the whole number of KiB that is nearest to the recorded size.
void AddRemedies(Bisection& bisection, int64_t recorded) {
  for (const pb::WorkspaceInterval& interval : bisection.findings.workspace()) {
    if (interval.outcome().result() != pb::RESULT_PASSED) continue;
    const int64_t low = RoundUp(interval.first(), kKiB);
    const int64_t high = interval.last() / kKiB * kKiB;
    const int64_t bytes =
        low > high ? interval.last() : std::clamp(recorded / kKiB * kKiB, low, high);
    TryOptions how = bisection.AsRecorded();
    how.workspace_bytes = bytes;
    // The size applies to every other GEMM of the program too, and cuBLAS advises at least 16 KiB.
    const int effort = (bisection.UnderPyTorch() && bytes % kKiB == 0 ? 0 : 1) +
                       (bytes < 16 * kKiB && bytes < recorded ? 2 : 0);
    bisection.remedies.push_back({.effort = effort,
                                  .axis = "workspace",
                                  .change = Format("a workspace of {}", ExactBytes(bytes)),
                                  .paste = PasteFor(bisection, bytes),
                                  .call = bisection.call(),
                                  .options = how});
  }
}

}  // namespace

void SweepWorkspace(Bisection& bisection) {
  const Call& call = bisection.call();
  if (!IsGemm(call.entry)) return;
  if (bisection.experiment.lab().Hello().cublas_version() < 110200 && !IsLt(call.entry)) {
    bisection.findings.add_not_tried(
        "workspace sizes, because this cuBLAS has no cublasSetWorkspace");
    return;
  }
  const int64_t recorded = call.workspace_set
                               ? std::clamp<int64_t>(call.workspace_bytes, 0, 4 * kGiB)
                               : kDefaultWorkspace;
  std::vector<int64_t> needs = bisection.workspace_needs;
  std::erase_if(needs, [](int64_t need) { return need > kLargestTried; });
  std::vector<int64_t> sizes = KillsWorker(bisection.baseline()) && !bisection.options.exhaustive
                                   ? std::vector<int64_t>{0, recorded}
                                   : WorkspaceSizes(recorded, needs);
  // Where trials are slow, fewer starting sizes leave time to find the edges between them.
  const double seconds_each = std::max(bisection.seconds_per_trial * bisection.runs_to_pass, 1e-4);
  while (sizes.size() > kFewestSizes &&
         static_cast<double>(sizes.size()) * seconds_each > bisection.SecondsLeft() / 4) {
    std::erase_if(
        sizes, [&, odd = true](int64_t size) mutable { return (odd = !odd) && size != recorded; });
  }
  sizes.push_back(std::min(bisection.baseline().workspace_needed(), kLargestTried));
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());

  TryOptions how = bisection.AsRecorded();
  how.observe = true;
  SizeClasses classes;
  const auto probe = [&](std::span<const int64_t> some) {
    std::vector<int> kinds;
    for (const int64_t bytes : some) {
      how.workspace_bytes = bytes;
      kinds.push_back(bisection.Stopped() ? -1 : classes.Of(bisection.Try(call, how)));
    }
    return kinds;
  };
  for (const Interval& interval :
       FindIntervals(sizes, probe, [&] { return bisection.Stopped(); })) {
    pb::WorkspaceInterval& stored = *bisection.findings.add_workspace();
    stored.set_first(interval.first);
    stored.set_last(interval.last);
    stored.set_confirmed(interval.edge_confirmed);
    *stored.mutable_outcome() = Abridged(classes.examples[interval.kind]);
  }
  if (bisection.Stopped())
    bisection.findings.add_not_tried("some workspace sizes, for lack of time");
  if (IsFailure(bisection.baseline())) AddRemedies(bisection, recorded);
}

}  // namespace gemmrepro
