// Runs one call at many batch sizes, and keeps the bits that a row gets at each.
#pragma once

#include <map>
#include <optional>

#include "replay/search/experiment.h"

namespace gemmrepro {

class BatchScan {
 public:
  // `trial` is the call at the largest size that may be tried.
  BatchScan(Experiment& experiment, Trial trial)
      : experiment_(&experiment), trial_(std::move(trial)) {}

  // Runs those that have not been run. One that a known bug says may hang counts as refused.
  void Try(const std::vector<int64_t>& sizes);
  // In seconds, or 0.
  double TimeAt(int64_t size);
  // Whether further runs there have the bits of the first.
  bool RepeatsAt(int64_t size);

  // Of the sizes that ran.
  const std::map<int64_t, pb::Outcome>& rows() const { return rows_; }
  // The sizes that cuBLAS refused, or at which the call failed.
  const std::map<int64_t, pb::Outcome>& misses() const { return misses_; }
  bool HasTried(int64_t size) const { return rows_.contains(size) || misses_.contains(size); }
  // Whether every row of every size that ran has the same bits.
  bool KeepsBits() const;
  bool HasKilledWorker() const;
  // Every size from 1 to this has been tried.
  int64_t DenseThrough() const;

 private:
  TrialOptions OptionsAt(int64_t size) const;

  Experiment* experiment_;
  Trial trial_;
  std::map<int64_t, pb::Outcome> rows_;
  std::map<int64_t, pb::Outcome> misses_;
};

inline bool HaveSameBits(const pb::Outcome& a, const pb::Outcome& b) {
  return a.checksum() == b.checksum() && a.rows_disagree() == b.rows_disagree();
}

}  // namespace gemmrepro
