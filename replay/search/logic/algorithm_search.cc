#include "replay/search/logic/algorithm_search.h"

#include <algorithm>
#include <deque>

#include "replay/search/logic/planner.h"
#include "replay/search/logic/theory.h"
#include "replay/search/logic/trial_history.h"

namespace gemmrepro {
namespace {

constexpr size_t kMaxRowsPerBatch = 256;
// The survey's random trials. There are more of them while there is no failure to study.
constexpr size_t kRandomTrials = 1024;
constexpr size_t kRandomTrialsIfAllPass = 8192;

// Rows that wait for a trial, all for the same purpose.
struct TrialQueue {
  // Where the failure is flaky, a pass here is repeated until the chance that it hides a failure is
  // below this. Without it, one pass is enough.
  std::optional<double> miss_chance;
  // Whether a row of a slow id is handed on to the queue of slow rows.
  bool defers_slow_rows = false;
  std::deque<Row> rows;
  double seconds_spent = 0;

  void Assign(const Rows& from) { rows.assign(from.begin(), from.end()); }
};

class RuleSearch {
 public:
  explicit RuleSearch(const AlgorithmProblem& problem)
      : planner_(problem.space, problem.start),
        history_(problem, planner_),
        theory_(planner_, history_) {}

  void RunAll() {
    const std::span<const Row> rows = planner_.rows_in_given_order();
    for (size_t at = 0; at < rows.size(); at += kMaxRowsPerBatch)
      history_.Run(rows.subspan(at, std::min(kMaxRowsPerBatch, rows.size() - at)));
    theory_.Revise();
    if (history_.flaky()) RetryEdgesOfRule();
    result_.finished = !history_.Stopped();
  }

  void RunWithinBudget() {
    TryStart();
    TryEachId();
    ReviseRule();
    survey_.Assign(
        planner_.Survey(history_.first_failure() ? kRandomTrials : kRandomTrialsIfAllPass));
    while (history_.SecondsLeft() > 0) {
      if (neighbours_.rows.empty()) PlanNeighbours();
      if (inside_rule_.rows.empty() && outside_rule_.rows.empty()) PlanRuleTests();
      TrialQueue* queue = LeastServedQueue();
      if (queue == nullptr) {
        result_.finished = true;
        break;
      }
      RunOneBatch(*queue);
    }
  }

  AlgorithmResult Conclude() {
    ConfirmNearestPassing();
    result_.rule = theory_.Conclusion();
    if (history_.flaky()) result_.failure_rate = history_.FailureRate();
    for (Row row : history_.tried()) {
      const TrialHistory::Counts& counts = history_.counts(row);
      result_.tried.push_back({planner_[row], history_.label(row), counts.runs, counts.failures});
    }
    return std::move(result_);
  }

 private:
  bool PredictedToFail(Row row) const {
    return theory_.rule() && theory_.rule()->Matches(planner_[row]);
  }

  // One pass each may hide a flaky failure, so the rows just outside the rule are tried as if they
  // were new, until the rule stays the same.
  void RetryEdgesOfRule() {
    const std::vector<Label> untried(planner_.size(), Label::kNotRun);
    while (theory_.rule()) {
      history_.RunUntilPassed(planner_.TestsOf(*theory_.rule(), untried, planner_.size()).outside,
                              history_.PassesNeeded(kLooseMissChance));
      if (!theory_.Revise()) break;
    }
  }

  // A start that passes may fail only sometimes, so it is repeated where that is cheap.
  void TryStart() {
    constexpr int kRuns = 16;
    constexpr int kBudgetPerCostOfRuns = 20;
    const std::optional<Row> start = planner_.start();
    if (!start) return;
    history_.RunUntilPassed({*start}, 1);
    if (history_.UsualSeconds(*start) * kRuns * kBudgetPerCostOfRuns < history_.SecondsLeft())
      history_.RunUntilPassed({*start}, kRuns);
  }

  // An id whose configuration is refused gets a few more chances, with other configurations.
  void TryEachId() {
    constexpr int kChancesPerId = 4;
    history_.Run(planner_.OneOfEachUnseenId(history_.labels()));
    for (int chance = 1; chance < kChancesPerId && history_.SecondsLeft() > 0; ++chance)
      history_.Run(planner_.OneOfEachUnseenId(history_.labels()));
  }

  // Says whether the rule changed. If so, the plans and the record of the old rule are dropped.
  bool ReviseRule() {
    if (!theory_.Revise()) return false;
    result_.survived = 0;
    result_.survived_failing = 0;
    neighbours_.rows.clear();
    outside_rule_.rows.clear();
    inside_rule_.rows.clear();
    rows_scanned_for_tests_ = 0;
    wants_neighbours_ = true;
    return true;
  }

  // Most rules are refuted by their first few tests. So the tests of a new rule are drawn from a
  // sample of the rows, and the whole space is scanned only for a rule that has survived those.
  void PlanRuleTests() {
    constexpr size_t kRowsInSample = 16384;
    while (theory_.rule() && rows_scanned_for_tests_ < planner_.size()) {
      rows_scanned_for_tests_ = rows_scanned_for_tests_ == 0 ? kRowsInSample : planner_.size();
      const RuleTests tests =
          planner_.TestsOf(*theory_.rule(), history_.labels(), rows_scanned_for_tests_);
      inside_rule_.Assign(tests.inside);
      outside_rule_.Assign(tests.outside);
      if (!tests.inside.empty() || !tests.outside.empty()) return;
    }
  }

  // Brings the anchor up to date, and gives every row, nearest first. Empty while none has failed.
  const Rows& RowsNearestToAnchor() {
    std::optional<Row> anchor = planner_.start();
    if (!anchor || history_.label(*anchor) != Label::kFail) anchor = history_.first_failure();
    if (anchor && result_.anchor != planner_[*anchor]) {
      result_.anchor = planner_[*anchor];
      nearest_to_anchor_ = planner_.ByDistanceFrom(*anchor);
    }
    return nearest_to_anchor_;
  }

  // Queues rows that should pass, and that are nearer to the anchor than any that has passed.
  void PlanNeighbours() {
    constexpr size_t kNeighboursAtOnce = 8;
    if (!wants_neighbours_) return;
    std::deque<Row>& rows = neighbours_.rows;
    for (Row row : RowsNearestToAnchor()) {
      if (history_.label(row) == Label::kPass || rows.size() == kNeighboursAtOnce) break;
      if (history_.label(row) == Label::kNotRun && !PredictedToFail(row)) rows.push_back(row);
    }
    // A neighbourhood where nothing passes gets no more trials than the survey's random ones.
    neighbours_planned_ += rows.size();
    wants_neighbours_ = !rows.empty() && neighbours_planned_ < kRandomTrials;
  }

  // Of the queues that hold rows, the one that has had the least time, or null. Sharing the time
  // equally keeps a costly queue from starving the others. A tie goes to the first in this list.
  TrialQueue* LeastServedQueue() {
    TrialQueue* least = nullptr;
    for (TrialQueue* queue : {&neighbours_, &outside_rule_, &inside_rule_, &survey_, &slow_rows_}) {
      if (queue->rows.empty()) continue;
      if (least == nullptr || queue->seconds_spent < least->seconds_spent) least = queue;
    }
    return least;
  }

  void RunOneBatch(TrialQueue& queue) {
    const int passes = queue.miss_chance ? history_.PassesNeeded(*queue.miss_chance) : 1;
    Rows batch = TakeBatch(queue, passes);
    const double seconds_before = history_.seconds_spent();
    const size_t tried_before = history_.tried().size();
    history_.RunUntilPassed(batch, passes);
    // A pass inside the rule would refute it. From whichever queue it came, it is confirmed now,
    // since the budget may be spent by the time that the theory rechecks it.
    std::erase_if(batch, [&](Row row) { return !PredictedToFail(row); });
    history_.RunUntilPassed(batch, history_.PassesNeeded(kStrictMissChance));
    queue.seconds_spent += history_.seconds_spent() - seconds_before;

    const bool changed = ReviseRule();
    if (!changed && theory_.rule())
      CountCorrectPredictions(std::span(history_.tried()).subspan(tried_before));
  }

  // A change of rule makes the rest of a batch useless. So a batch is small while the rule has few
  // correct predictions, and it is also limited by the time that it is expected to take.
  Rows TakeBatch(TrialQueue& queue, int passes) {
    constexpr size_t kRowsForNewRule = 16;
    const size_t most_rows =
        std::min(kMaxRowsPerBatch, kRowsForNewRule + static_cast<size_t>(result_.survived));
    double seconds_left = SecondsForOneBatch();
    Rows batch;
    for (; !queue.rows.empty() && batch.size() < most_rows; queue.rows.pop_front()) {
      const Row row = queue.rows.front();
      if (!NeedsTrial(row, passes)) continue;
      const bool predicted_to_fail = PredictedToFail(row);
      if (queue.defers_slow_rows && !predicted_to_fail && IsSlow(row)) {
        slow_rows_.rows.push_back(row);
        continue;
      }
      const double failure_chance = predicted_to_fail ? 1 : ChanceOfWrongPrediction();
      seconds_left -=
          history_.UsualSeconds(row) * passes + history_.FailureSeconds() * failure_chance;
      if (seconds_left < 0 && !batch.empty()) break;
      batch.push_back(row);
    }
    return batch;
  }

  // A short while, or the time of one failure if that is longer, but only a part of the budget.
  double SecondsForOneBatch() const {
    constexpr double kUsualSeconds = 0.25;
    constexpr double kMostShareOfBudget = 0.125;
    return std::min(history_.SecondsLeft() * kMostShareOfBudget,
                    std::max(kUsualSeconds, history_.FailureSeconds()));
  }

  bool NeedsTrial(Row row, int passes) const {
    const Label label = history_.label(row);
    return label == Label::kNotRun ||
           (label == Label::kPass && history_.counts(row).passes < passes);
  }

  // Whether the row's id computes slowly, or faults for a reason other than the one being chased.
  bool IsSlow(Row row) const {
    constexpr double kSlowTrialSeconds = 0.05;
    return history_.UsualSeconds(row) > kSlowTrialSeconds;
  }

  // Laplace's rule of succession, from the predictions that the rule has got right.
  double ChanceOfWrongPrediction() const { return 1 / (2 + static_cast<double>(result_.survived)); }

  // For rows that were first tried under the present rule, and that did not change it.
  void CountCorrectPredictions(std::span<const Row> rows) {
    for (Row row : rows) {
      const Label label = history_.label(row);
      if (label == Label::kPass || label == Label::kFail) ++result_.survived;
      if (label == Label::kFail) ++result_.survived_failing;
    }
  }

  // This configuration becomes advice to a user, so its pass must not be a matter of chance.
  void ConfirmNearestPassing() {
    for (Row row : RowsNearestToAnchor()) {
      if (history_.label(row) != Label::kPass) continue;
      history_.RunUntilPassed({row}, history_.PassesNeeded(kStrictMissChance));
      if (history_.label(row) != Label::kPass) continue;
      result_.nearest_passing = planner_[row];
      break;
    }
    if (ReviseRule()) result_.finished = false;
  }

  const Planner planner_;
  TrialHistory history_;
  Theory theory_;

  // The overview in algorithm_search.h says what each queue is for.
  TrialQueue neighbours_{.miss_chance = kStrictMissChance};
  TrialQueue outside_rule_{.miss_chance = kLooseMissChance, .defers_slow_rows = true};
  TrialQueue inside_rule_{.miss_chance = kStrictMissChance, .defers_slow_rows = true};
  TrialQueue survey_{.defers_slow_rows = true};
  TrialQueue slow_rows_;

  size_t rows_scanned_for_tests_ = 0;  // For the present rule.
  Rows nearest_to_anchor_;
  bool wants_neighbours_ = true;
  size_t neighbours_planned_ = 0;
  AlgorithmResult result_;
};

}  // namespace

AlgorithmResult SearchAlgorithms(const AlgorithmProblem& problem) {
  RuleSearch search(problem);
  if (problem.exhaustive) {
    search.RunAll();
  } else {
    search.RunWithinBudget();
  }
  return search.Conclude();
}

}  // namespace gemmrepro
