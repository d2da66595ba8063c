// Keeps a rule in agreement with every trial in a ledger. The learner sees only the trials that
// refuted an earlier rule, so its work does not grow with the number of trials.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "replay/search/logic/learn.h"
#include "replay/search/logic/ledger.h"
#include "replay/search/logic/planner.h"
#include "replay/search/logic/rule.h"

namespace gemmrepro {

// A flaky configuration is mistaken for a passing one with at most this chance. One mistake in
// thousands spoils the rule, and only true passes pay for all the repeats.
inline constexpr double kProofChance = 1e-8;

class Theory {
 public:
  Theory(const Planner& planner, Ledger& ledger) : planner_(planner), ledger_(ledger) {}

  // Absent for good once no short rule fits.
  const std::optional<Rule>& rule() const { return rule_; }

  // Relearns until no trial contradicts the rule, and says whether it changed. While time is left,
  // a trial that refutes a rule is repeated first, since the failure may be flaky.
  bool Revise() {
    bool changed = false;
    while (rule_) {
      const Rows objections = Objections();
      if (objections.empty() && knows_flaky_ == ledger_.flaky()) break;
      Recheck(objections);
      if (knows_flaky_ != ledger_.flaky()) {
        // The passes learnt from so far are in doubt. Those that matter will object again.
        knows_flaky_ = true;
        std::erase_if(evidence_, [&](Row row) { return ledger_.labels()[row] != Label::kFail; });
      } else if (std::ranges::none_of(objections, [&](Row row) { return Objects(row); })) {
        continue;
      } else {
        evidence_.insert(objections.begin(), objections.end());
      }
      Learn();
      changed = true;
    }
    return changed;
  }

  // The rule, with each condition listing all the values that were seen to fail under its clause.
  std::optional<Rule> Conclusion() const {
    if (!rule_) return std::nullopt;
    Rule rule = *rule_;
    for (Clause& clause : rule.clauses) {
      for (Condition& condition : clause.conditions) {
        if (!condition.band && !condition.complement) continue;
        std::set<int32_t> values(condition.values.begin(), condition.values.end());
        for (Row row : ledger_.tried()) {
          if (ledger_.labels()[row] == Label::kFail && clause.Matches(planner_[row])) {
            values.insert(planner_[row][condition.knob]);
          }
        }
        condition.values.assign(values.begin(), values.end());
      }
    }
    return rule;
  }

 private:
  bool Objects(Row row) const {
    const Label label = ledger_.labels()[row];
    if (label != Label::kPass && label != Label::kFail) return false;
    return rule_->Matches(planner_[row]) != (label == Label::kFail);
  }

  // A varied few of the trials that contradict the rule; more as the evidence grows.
  Rows Objections() const {
    Rows rows;
    for (Row row : ledger_.tried()) {
      if (Objects(row)) rows.push_back(row);
    }
    const size_t most = std::min(rows.size(), (ledger_.flaky() ? 4 : 16) + evidence_.size() / 4);
    std::partial_sort(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(most), rows.end());
    rows.resize(most);
    return rows;
  }

  // Failures are repeated only as far as they are cheap. A true pass always is.
  void Recheck(const Rows& objections) {
    constexpr int kRepeatsForRate = 48, kPasses = 2;
    constexpr double kShareOfBudget = 0.01, kShareIfFlaky = 0.15, kMostSeconds = 10;
    constexpr double kMostOverrun = 0.5;
    Rows passing, failing;
    for (Row row : objections) {
      (ledger_.labels()[row] == Label::kFail ? failing : passing).push_back(row);
    }
    const auto repeat = [&](const Rows& rows, int wanted, double share) {
      const double seconds = share * std::min(ledger_.SecondsLeft(), kMostSeconds);
      const double cost = ledger_.FailureCost();
      Rows batch;
      for (int i = 0; !rows.empty() && i < wanted && (i + 1) * cost < seconds; ++i) {
        batch.push_back(rows[i % rows.size()]);
      }
      ledger_.Run(batch);
    };
    const int fresh = static_cast<int>(failing.size());
    repeat(failing, std::max(fresh, kRepeatsForRate - ledger_.repeats()), kShareOfBudget);
    if (ledger_.flaky()) {
      repeat({*ledger_.first_failure()}, kRepeatsForRate - ledger_.repeats(), kShareIfFlaky);
    }
    // A few chance passes would ruin the rule, so a flaky failure may overrun the budget a little.
    const bool late = ledger_.SecondsLeft() <= 0;
    if (late && (!ledger_.flaky() || overrun_ > kMostOverrun)) return;
    const double before = ledger_.seconds();
    ledger_.RunUntil(passing, std::max(kPasses, ledger_.PassesFor(kProofChance)));
    if (late) overrun_ += ledger_.seconds() - before;
  }

  void Learn() {
    // Failures that follow no rule would otherwise be relearnt for as long as trials come in.
    constexpr size_t kMaxEffort = 40'000;
    std::vector<Config> failing, passing;
    for (Row row : evidence_) {
      if (ledger_.labels()[row] == Label::kFail) failing.push_back(planner_[row]);
      if (ledger_.labels()[row] == Label::kPass) passing.push_back(planner_[row]);
    }
    effort_ += failing.size() * rule_->clauses.size();
    rule_ = effort_ > kMaxEffort ? std::nullopt : LearnRule(failing, passing);
  }

  const Planner& planner_;
  Ledger& ledger_;
  std::optional<Rule> rule_ = Rule{};
  std::set<Row> evidence_;
  size_t effort_ = 0;
  double overrun_ = 0;  // Seconds of trials past the budget.
  bool knows_flaky_ = false;
};

}  // namespace gemmrepro
