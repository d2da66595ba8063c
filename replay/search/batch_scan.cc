#include "replay/search/batch_scan.h"

#include <algorithm>

#include "core/case/edits.h"
#include "core/rules/known_bugs.h"

namespace gemmrepro {

TrialOptions BatchScan::OptionsAt(int64_t size) const {
  TrialOptions options = trial_.options;
  options.batch_size = size;
  options.observe_algorithm = true;
  options.if_workspace_is_short = IfWorkspaceIsShort::kReject;
  return options;
}

void BatchScan::Try(const std::vector<int64_t>& sizes) {
  const pb::Hello& machine = experiment_->lab().Hello();
  const int capability = GpuOf(machine.environment(), 0).compute_capability();
  std::vector<TrialOptions> trials;
  for (const int64_t size : sizes) {
    if (HasTried(size)) continue;
    if (MayHang(CallOf(WithBatchSize(trial_.subject, size)), machine.cublas_version(), capability))
      SetImpossible("a known bug says that it may hang", misses_[size]);
    else
      trials.push_back(OptionsAt(size));
  }
  if (trials.empty()) return;
  const std::vector<pb::Outcome> outcomes = experiment_->Run(trial_.subject, trials);
  for (size_t i = 0; i < trials.size(); ++i) {
    if (outcomes[i].result() == pb::RESULT_NOT_RUN) continue;
    (outcomes[i].result() == pb::RESULT_NOT_JUDGED ? rows_ : misses_)[trials[i].batch_size] =
        outcomes[i];
  }
}

double BatchScan::TimeAt(int64_t size) {
  if (!rows_.contains(size)) return 0;
  Trial timed{trial_.subject, OptionsAt(size)};
  timed.options.timed = true;
  return experiment_->Try(timed).seconds_per_call();
}

bool BatchScan::RepeatsAt(int64_t size) {
  // Only one row's bits are compared, and a short row can come out the same twice by luck.
  constexpr int kMostReruns = 8;
  constexpr double kMostSeconds = 0.25;
  double seconds = 0;
  for (int rerun = 0; rerun < kMostReruns && seconds < kMostSeconds; ++rerun) {
    const pb::Outcome again = experiment_->Try({trial_.subject, OptionsAt(size)});
    if (again.result() != pb::RESULT_NOT_JUDGED) break;
    if (!HaveSameBits(again, rows_.at(size))) return false;
    seconds += again.seconds();
  }
  return true;
}

bool BatchScan::KeepsBits() const {
  return std::ranges::all_of(rows_, [&](const auto& x) {
    return !x.second.rows_disagree() && x.second.checksum() == rows_.begin()->second.checksum();
  });
}

bool BatchScan::HasKilledWorker() const {
  return std::ranges::any_of(misses_, [](const auto& x) { return KillsWorker(x.second); });
}

int64_t BatchScan::DenseThrough() const {
  int64_t size = 0;
  while (HasTried(size + 1)) ++size;
  return size;
}

}  // namespace gemmrepro
