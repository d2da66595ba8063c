#include "replay/search/logic/theory.h"

#include <algorithm>
#include <vector>

#include "replay/search/logic/learn.h"

namespace gemmrepro {

bool Theory::Revise() {
  const auto still_contradicts = [&](Row row) { return IsCounterexample(row); };
  bool changed = false;
  while (rule_) {
    const Rows counterexamples = SomeCounterexamples();
    if (counterexamples.empty() && known_flaky_ == history_.flaky()) break;
    Recheck(counterexamples);
    if (history_.flaky() && !known_flaky_) {
      // The passing examples may have passed by chance, so they are dropped. Those that matter
      // come back as counterexamples, and are then rechecked often enough.
      known_flaky_ = true;
      std::erase_if(examples_, [&](Row row) { return history_.label(row) != Label::kFail; });
    } else if (std::ranges::any_of(counterexamples, still_contradicts)) {
      examples_.insert(counterexamples.begin(), counterexamples.end());
    } else {
      continue;  // The recheck showed that the rule was right about all of these.
    }
    Relearn();
    changed = true;
  }
  return changed;
}

std::optional<Rule> Theory::Conclusion() const {
  if (!rule_) return std::nullopt;
  Rule rule = *rule_;
  for (Clause& clause : rule.clauses) {
    for (Condition& condition : clause.conditions) {
      // A plain list is complete already, because it matches no other value.
      if (!condition.band && !condition.complement) continue;
      std::set<int32_t> values(condition.values.begin(), condition.values.end());
      for (Row row : history_.tried()) {
        if (history_.label(row) == Label::kFail && clause.Matches(planner_[row]))
          values.insert(planner_[row][condition.knob]);
      }
      condition.values.assign(values.begin(), values.end());
    }
  }
  return rule;
}

bool Theory::IsCounterexample(Row row) const {
  const Label label = history_.label(row);
  if (label != Label::kPass && label != Label::kFail) return false;
  return rule_->Matches(planner_[row]) != (label == Label::kFail);
}

// Takes the lowest rows, which the planner's order makes a varied sample. It takes fewer where
// flakiness makes each costly to recheck, and more as the examples grow.
Rows Theory::SomeCounterexamples() const {
  constexpr size_t kAtFirst = 16;
  constexpr size_t kAtFirstIfFlaky = 4;
  constexpr size_t kExamplesPerExtraOne = 4;
  Rows rows;
  for (Row row : history_.tried()) {
    if (IsCounterexample(row)) rows.push_back(row);
  }
  const size_t wanted =
      (history_.flaky() ? kAtFirstIfFlaky : kAtFirst) + examples_.size() / kExamplesPerExtraOne;
  const size_t count = std::min(rows.size(), wanted);
  std::partial_sort(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(count), rows.end());
  rows.resize(count);
  return rows;
}

// Rerunning failures shows whether they are flaky, and at what rate. That rate says how often the
// passes must be rerun before they can be believed.
void Theory::Recheck(const Rows& counterexamples) {
  constexpr int kRerunsToMeasureRate = 48;
  constexpr double kShareToDetectFlakiness = 0.01;
  constexpr double kShareToMeasureRate = 0.15;
  const auto reruns_lacking = [&] { return kRerunsToMeasureRate - history_.reruns_of_failures(); };
  Rows passing, failing;
  for (Row row : counterexamples)
    (history_.label(row) == Label::kFail ? failing : passing).push_back(row);
  RerunFailures(failing, std::max(static_cast<int>(failing.size()), reruns_lacking()),
                kShareToDetectFlakiness);
  if (history_.flaky())
    RerunFailures({*history_.first_failure()}, reruns_lacking(), kShareToMeasureRate);
  RerunPasses(passing);
}

// Goes round the rows. Failures can be slow, so it stops at a share of the time that is left.
void Theory::RerunFailures(const Rows& rows, int wanted_runs, double share_of_budget) {
  constexpr double kLongestBudgetSeconds = 10;
  const double seconds = share_of_budget * std::min(history_.SecondsLeft(), kLongestBudgetSeconds);
  const double seconds_each = history_.FailureSeconds();
  if (rows.empty()) return;
  Rows batch;
  for (int i = 0; i < wanted_runs && (i + 1) * seconds_each < seconds; ++i)
    batch.push_back(rows[i % rows.size()]);
  history_.Run(batch);
}

// A few chance passes would ruin the rule, so a flaky failure may overrun the budget a little.
void Theory::RerunPasses(const Rows& rows) {
  constexpr int kFewestPasses = 2;
  constexpr double kMostSecondsPastBudget = 0.5;
  const bool past_budget = history_.SecondsLeft() <= 0;
  if (past_budget && (!history_.flaky() || seconds_past_budget_ > kMostSecondsPastBudget)) return;
  const double before = history_.seconds_spent();
  history_.RunUntilPassed(rows, std::max(kFewestPasses, history_.PassesNeeded(kStrictMissChance)));
  if (past_budget) seconds_past_budget_ += history_.seconds_spent() - before;
}

void Theory::Relearn() {
  // Failures that follow no rule would otherwise be relearnt for as long as trials come in.
  constexpr size_t kMostLearningWork = 40'000;
  std::vector<Config> failing, passing;
  for (Row row : examples_) {
    if (history_.label(row) == Label::kFail) failing.push_back(planner_[row]);
    if (history_.label(row) == Label::kPass) passing.push_back(planner_[row]);
  }
  learning_work_ += failing.size() * rule_->clauses.size();
  rule_ = learning_work_ > kMostLearningWork ? std::nullopt : LearnRule(failing, passing);
}

}  // namespace gemmrepro
