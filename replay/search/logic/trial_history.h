// Runs the trials of one search and remembers them: what each configuration did, what trials cost,
// and whether the failure is flaky.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "replay/search/logic/algorithm_search.h"
#include "replay/search/logic/planner.h"

namespace gemmrepro {

// Limits on the chance that a flaky configuration is mistaken for a passing one.
//
// The strict limit is for a pass that the rule or the advice rests on. One mistake in thousands of
// trials would spoil the rule. The repeats stop at the first failure, so only true passes pay.
inline constexpr double kStrictMissChance = 1e-8;
// The loose limit is for a pass just outside the rule, where there are many and a pass is expected.
inline constexpr double kLooseMissChance = 0.02;

class TrialHistory {
 public:
  struct Counts {
    int runs = 0;
    int passes = 0;
    int failures = 0;
  };

  TrialHistory(const AlgorithmProblem& problem, const Planner& planner);

  // Runs each row once, in one batch, unless the search has been stopped.
  void Run(std::span<const Row> rows);
  // Runs each row until it has passed `passes` times in all, or does anything else.
  void RunUntilPassed(Rows rows, int passes);

  // One for each row, summing up all its runs as TriedConfig::label does.
  std::span<const Label> labels() const { return labels_; }
  Label label(Row row) const { return labels_[row]; }
  const Counts& counts(Row row) const { return counts_[row]; }
  // In the order of their first runs.
  const Rows& tried() const { return tried_; }
  std::optional<Row> first_failure() const { return first_failure_; }

  // Whether some configuration has both passed and failed.
  bool flaky() const { return flaky_; }
  // How many runs were of a configuration that had already failed.
  int reruns_of_failures() const { return failed_again_.count; }
  // How often such a rerun fails. First failures are left out, as they would bias the rate upwards.
  double FailureRate() const;
  // How many passes in a row a flaky configuration shows with at most the given chance. It is 1
  // while nothing is known to be flaky.
  int PassesNeeded(double miss_chance) const;

  double seconds_spent() const { return seconds_spent_; }
  bool Stopped() const;
  double SecondsLeft() const;
  // The mean time of a failing trial, which is long where a fault costs a new worker.
  double FailureSeconds() const { return failure_seconds_.Value(); }
  // The mean time of the other trials of the row's algorithm id, or 0 before the first.
  double UsualSeconds(Row row) const;

 private:
  struct Mean {
    double total = 0;
    int count = 0;

    void Add(double value);
    double Value() const { return count == 0 ? 0 : total / count; }
  };

  void Record(Row row, const Tried& answer);

  const AlgorithmProblem& problem_;
  const Planner& planner_;
  std::vector<Label> labels_;
  std::vector<Counts> counts_;
  Rows tried_;
  std::optional<Row> first_failure_;
  Mean failed_again_;  // 1 for each rerun of a failure that failed, and 0 for each that passed.
  Mean failure_seconds_;
  std::map<int32_t, Mean> usual_seconds_by_id_;
  double seconds_spent_ = 0;
  bool flaky_ = false;
  bool stopped_ = false;
};

}  // namespace gemmrepro
