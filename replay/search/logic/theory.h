// Keeps a rule in agreement with every trial so far.
//
// The first rule says that nothing fails. A counterexample is a trial that contradicts the present
// rule: it failed outside the rule, or passed inside it. Theory takes a few counterexamples, runs
// them again in case the failure is flaky, adds them to its examples, and learns a new rule from
// the examples. It repeats this until no counterexample is left.
//
// The learner sees only trials that once were counterexamples. Its work therefore grows with the
// difficulty of the rule, and not with the number of trials.
#pragma once

#include <cstddef>
#include <optional>
#include <set>

#include "replay/search/logic/planner.h"
#include "replay/search/logic/rule.h"
#include "replay/search/logic/trial_history.h"

namespace gemmrepro {

class Theory {
 public:
  Theory(const Planner& planner, TrialHistory& history) : planner_(planner), history_(history) {}

  // Once no short rule fits, this is absent and stays so.
  const std::optional<Rule>& rule() const { return rule_; }

  // Relearns until no trial contradicts the rule, and says whether it changed. It may run trials.
  bool Revise();

  // The rule, with each condition listing all the values that were seen to fail under its clause.
  std::optional<Rule> Conclusion() const;

 private:
  bool IsCounterexample(Row row) const;
  Rows SomeCounterexamples() const;
  void Recheck(const Rows& counterexamples);
  void RerunFailures(const Rows& rows, int wanted_runs, double share_of_budget);
  void RerunPasses(const Rows& rows);
  void Relearn();

  const Planner& planner_;
  TrialHistory& history_;
  std::optional<Rule> rule_ = Rule{};
  std::set<Row> examples_;
  size_t learning_work_ = 0;  // Failing examples times clauses, summed over all learning so far.
  double seconds_past_budget_ = 0;
  bool known_flaky_ = false;  // Whether the examples were chosen knowing that passes can mislead.
};

}  // namespace gemmrepro
