#include "replay/search/logic/trial_history.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gemmrepro {
namespace {

// Of the runs of one configuration, a failure outweighs all else, and a refusal weighs least.
Label CombinedLabel(Label so_far, Label latest) {
  for (const Label label : {Label::kFail, Label::kOther, Label::kPass}) {
    if (so_far == label || latest == label) return label;
  }
  return Label::kRefused;
}

}  // namespace

TrialHistory::TrialHistory(const AlgorithmProblem& problem, const Planner& planner)
    : problem_(problem),
      planner_(planner),
      labels_(planner.size(), Label::kNotRun),
      counts_(planner.size()) {}

void TrialHistory::Run(std::span<const Row> rows) {
  if (rows.empty() || Stopped()) return;
  std::vector<Config> configs;
  configs.reserve(rows.size());
  for (Row row : rows) configs.push_back(planner_[row]);
  std::vector<Tried> answers = problem_.run(configs);
  answers.resize(rows.size(), {Label::kNotRun, 0});
  for (size_t i = 0; i < rows.size(); ++i) Record(rows[i], answers[i]);
}

void TrialHistory::RunUntilPassed(Rows rows, int passes) {
  const auto is_settled = [&](Row row) {
    const Counts& counts = counts_[row];
    return counts.passes >= passes || counts.passes < counts.runs;
  };
  std::erase_if(rows, is_settled);
  while (!rows.empty() && !Stopped()) {
    Run(rows);
    std::erase_if(rows, is_settled);
  }
}

double TrialHistory::FailureRate() const {
  // One imagined rerun that half failed keeps the estimate away from 0 and 1.
  return (failed_again_.total + 0.5) / (failed_again_.count + 1);
}

int TrialHistory::PassesNeeded(double miss_chance) const {
  constexpr double kFewestPasses = 2;
  constexpr double kMostPasses = 256;
  if (!flaky_) return 1;
  // The least whole n for which (1 - rate)^n < miss_chance.
  const double passes = std::log(miss_chance) / std::log1p(-FailureRate()) + 1;
  return static_cast<int>(std::clamp(passes, kFewestPasses, kMostPasses));
}

bool TrialHistory::Stopped() const { return stopped_ || problem_.interrupted(); }

double TrialHistory::SecondsLeft() const {
  if (Stopped()) return 0;
  return problem_.exhaustive ? std::numeric_limits<double>::infinity() : problem_.seconds_left();
}

double TrialHistory::UsualSeconds(Row row) const {
  const auto found = usual_seconds_by_id_.find(planner_[row][Knob::id]);
  return found == usual_seconds_by_id_.end() ? 0 : found->second.Value();
}

void TrialHistory::Mean::Add(double value) {
  total += value;
  ++count;
}

void TrialHistory::Record(Row row, const Tried& answer) {
  if (answer.label == Label::kNotRun) {
    stopped_ = true;
    return;
  }
  const bool failed = answer.label == Label::kFail;
  const bool passed = answer.label == Label::kPass;
  Counts& counts = counts_[row];
  if (counts.runs == 0) tried_.push_back(row);
  if (counts.failures > 0 && (failed || passed)) failed_again_.Add(failed ? 1 : 0);
  if (failed && !first_failure_) first_failure_ = row;

  ++counts.runs;
  if (passed) ++counts.passes;
  if (failed) ++counts.failures;
  if (counts.passes > 0 && counts.failures > 0) flaky_ = true;
  labels_[row] = CombinedLabel(labels_[row], answer.label);

  seconds_spent_ += answer.seconds;
  Mean& mean = failed ? failure_seconds_ : usual_seconds_by_id_[planner_[row][Knob::id]];
  mean.Add(answer.seconds);
}

}  // namespace gemmrepro
