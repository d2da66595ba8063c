// Runs trials and keeps their books: what each configuration did, what trials cost, and whether the
// failure is flaky.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "replay/search/logic/algorithm_search.h"
#include "replay/search/logic/planner.h"

namespace gemmrepro {

class Ledger {
 public:
  struct Counts {
    int runs = 0, passes = 0, failures = 0;
  };

  Ledger(const AlgorithmProblem& problem, const Planner& planner)
      : problem_(problem),
        planner_(planner),
        labels_(planner.size(), Label::kNotRun),
        counts_(planner.size()) {}

  std::span<const Label> labels() const { return labels_; }
  const Counts& counts(Row row) const { return counts_[row]; }
  // In the order of their first runs.
  const Rows& tried() const { return tried_; }
  std::optional<Row> first_failure() const { return first_failure_; }
  double seconds() const { return seconds_; }
  // Whether some configuration has both passed and failed.
  bool flaky() const { return flaky_; }
  // Runs of configurations that had already failed. The rate rests on these alone, because a first
  // failure is counted only for being one.
  int repeats() const { return repeats_.count; }
  double FailureRate() const { return (repeats_.total + 0.5) / (repeats_.count + 1); }

  bool Stopped() const { return stopped_ || problem_.interrupted(); }
  double SecondsLeft() const {
    if (Stopped()) return 0;
    return problem_.exhaustive ? std::numeric_limits<double>::infinity() : problem_.seconds_left();
  }

  // The mean seconds of a failing trial, and of any other trial of the row's id.
  double FailureCost() const { return failure_cost_.Value(); }
  double UsualCost(Row row) const {
    const auto found = usual_costs_.find(planner_[row][Knob::id]);
    return found == usual_costs_.end() ? 0 : found->second.Value();
  }

  // How many passes in a row a flaky configuration shows with at most the given chance.
  int PassesFor(double chance) const {
    constexpr double kMost = 256;
    if (!flaky_) return 1;
    return static_cast<int>(
        std::clamp(std::log(chance) / std::log1p(-FailureRate()) + 1, 2.0, kMost));
  }

  // Runs each row once, in one batch, unless the search has been stopped.
  void Run(std::span<const Row> rows) {
    if (rows.empty() || Stopped()) return;
    std::vector<Config> configs;
    configs.reserve(rows.size());
    for (Row row : rows) configs.push_back(planner_[row]);
    std::vector<Tried> answers = problem_.run(configs);
    answers.resize(rows.size(), {Label::kNotRun, 0});
    for (size_t i = 0; i < rows.size(); ++i) Enter(rows[i], answers[i]);
  }

  // Runs each row until it has passed `passes` times in all, or does anything else.
  void RunUntil(Rows rows, int passes) {
    const auto done = [&](Row row) {
      return counts_[row].passes >= passes || counts_[row].passes < counts_[row].runs;
    };
    for (std::erase_if(rows, done); !rows.empty() && !Stopped(); std::erase_if(rows, done)) {
      Run(rows);
    }
  }

 private:
  struct Mean {
    double total = 0;
    int count = 0;

    void Add(double value) { total += value, ++count; }
    double Value() const { return count == 0 ? 0 : total / count; }
  };

  void Enter(Row row, const Tried& answer) {
    if (answer.label == Label::kNotRun) {
      stopped_ = true;
      return;
    }
    const bool failed = answer.label == Label::kFail, passed = answer.label == Label::kPass;
    Counts& counts = counts_[row];
    if (counts.failures > 0 && (failed || passed)) repeats_.Add(failed);
    if (counts.runs++ == 0) tried_.push_back(row);
    counts.passes += passed;
    counts.failures += failed;
    flaky_ |= counts.passes > 0 && counts.failures > 0;
    if (failed && !first_failure_) first_failure_ = row;

    if (counts.failures > 0) {
      labels_[row] = Label::kFail;
    } else if (answer.label == Label::kOther || labels_[row] == Label::kOther) {
      labels_[row] = Label::kOther;
    } else {
      labels_[row] = counts.passes > 0 ? Label::kPass : Label::kRefused;
    }
    seconds_ += answer.seconds;
    (failed ? failure_cost_ : usual_costs_[planner_[row][Knob::id]]).Add(answer.seconds);
  }

  const AlgorithmProblem& problem_;
  const Planner& planner_;
  std::vector<Label> labels_;
  std::vector<Counts> counts_;
  Rows tried_;
  std::optional<Row> first_failure_;
  Mean repeats_, failure_cost_;
  std::map<int32_t, Mean> usual_costs_;
  double seconds_ = 0;
  bool flaky_ = false;
  bool stopped_ = false;
};

}  // namespace gemmrepro
