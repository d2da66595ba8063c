#include "replay/search/logic/algorithm_search.h"

#include <algorithm>
#include <array>
#include <deque>

#include "replay/search/logic/ledger.h"
#include "replay/search/logic/planner.h"
#include "replay/search/logic/theory.h"

namespace gemmrepro {
namespace {

constexpr size_t kMaxBatch = 256;
// Random trials beyond one of each value: more of them while there is no failure to study.
constexpr size_t kRandomTrials = 1024;
constexpr size_t kRandomTrialsIfAllPass = 8192;
// Most rules die young, so a new one is attacked from a sample before the whole space is scanned.
constexpr size_t kFirstDepth = 16384;
constexpr size_t kNeighbours = 8;
constexpr double kDearSeconds = 0.05;
// A flaky failure outside the rule escapes one probe with at most this chance.
constexpr double kProbeChance = 0.02;

// Kinds of trial. They share the time equally, so that a costly kind cannot starve the others.
// kDear takes over the trials of ids that are slow, or fault for another reason.
enum Kind : uint8_t { kNear, kOutside, kInside, kSurvey, kDear, kKinds };

struct Lane {
  std::deque<Row> rows;
  double seconds = 0;

  void Assign(const Rows& from) { rows.assign(from.begin(), from.end()); }
};

class Search {
 public:
  explicit Search(const AlgorithmProblem& problem)
      : planner_(problem.space, problem.start),
        ledger_(problem, planner_),
        theory_(planner_, ledger_) {}

  void RunAll() {
    const std::span<const Row> rows = planner_.listed();
    for (size_t at = 0; at < rows.size(); at += kMaxBatch) {
      ledger_.Run(rows.subspan(at, std::min(kMaxBatch, rows.size() - at)));
    }
    theory_.Revise();
    // One pass each may hide a flaky failure, so the rule's edges are tried as if they were new.
    for (bool changed = ledger_.flaky(); changed && theory_.rule(); changed = theory_.Revise()) {
      const std::vector<Label> untried(planner_.size(), Label::kNotRun);
      ledger_.RunUntil(planner_.AttackOn(*theory_.rule(), untried, planner_.size()).outside,
                       ledger_.PassesFor(kProbeChance));
    }
    result_.finished = !ledger_.Stopped();
  }

  void RunWithinBudget() {
    Open();
    lanes_[kSurvey].Assign(
        planner_.Survey(ledger_.first_failure() ? kRandomTrials : kRandomTrialsIfAllPass));
    while (ledger_.SecondsLeft() > 0) {
      if (lanes_[kNear].rows.empty()) PlanNeighbours();
      if (lanes_[kInside].rows.empty() && lanes_[kOutside].rows.empty()) PlanAttack();
      Kind next = kKinds;
      for (Kind kind : {kNear, kOutside, kInside, kSurvey, kDear}) {
        if (lanes_[kind].rows.empty()) continue;
        if (next == kKinds || lanes_[kind].seconds < lanes_[next].seconds) next = kind;
      }
      result_.finished = next == kKinds;
      if (result_.finished) break;
      Advance(next);
    }
  }

  AlgorithmResult Conclude() {
    ConfirmNearest();
    result_.rule = theory_.Conclusion();
    if (ledger_.flaky()) result_.failure_rate = ledger_.FailureRate();
    for (Row row : ledger_.tried()) {
      const Ledger::Counts& counts = ledger_.counts(row);
      result_.tried.push_back({planner_[row], LabelOf(row), counts.runs, counts.failures});
    }
    return std::move(result_);
  }

 private:
  Label LabelOf(Row row) const { return ledger_.labels()[row]; }
  bool Predicted(Row row) const { return theory_.rule() && theory_.rule()->Matches(planner_[row]); }

  // The start, then each id. What fails only sometimes or is refused gets a few more chances.
  void Open() {
    constexpr int kStartRuns = 16, kChancesPerId = 4;
    if (const auto start = planner_.start()) {
      ledger_.RunUntil({*start}, 1);
      if (ledger_.UsualCost(*start) * kStartRuns * 20 < ledger_.SecondsLeft()) {
        ledger_.RunUntil({*start}, kStartRuns);
      }
    }
    for (int i = 0; i < kChancesPerId && (i == 0 || ledger_.SecondsLeft() > 0); ++i) {
      ledger_.Run(planner_.UnseenIds(ledger_.labels()));
    }
    Revise();
  }

  bool Revise() {
    if (!theory_.Revise()) return false;
    result_.survived = result_.survived_failing = 0;
    for (Kind kind : {kNear, kOutside, kInside}) lanes_[kind].rows.clear();
    depth_ = 0;
    neighbours_left_ = true;
    return true;
  }

  void PlanAttack() {
    while (theory_.rule() && depth_ < planner_.size()) {
      depth_ = depth_ == 0 ? kFirstDepth : planner_.size();
      const Attack attack = planner_.AttackOn(*theory_.rule(), ledger_.labels(), depth_);
      lanes_[kInside].Assign(attack.inside);
      lanes_[kOutside].Assign(attack.outside);
      if (!attack.inside.empty() || !attack.outside.empty()) return;
    }
  }

  // Every row, nearest to the anchor first. Empty while nothing has failed.
  const Rows& ByDistance() {
    std::optional<Row> anchor = planner_.start();
    if (!anchor || LabelOf(*anchor) != Label::kFail) anchor = ledger_.first_failure();
    if (anchor && result_.anchor != planner_[*anchor]) {
      result_.anchor = planner_[*anchor];
      by_distance_ = planner_.ByDistanceFrom(*anchor);
    }
    return by_distance_;
  }

  // Rows that should pass and are nearer to the anchor than any that has.
  void PlanNeighbours() {
    if (!neighbours_left_) return;
    std::deque<Row>& rows = lanes_[kNear].rows;
    for (Row row : ByDistance()) {
      if (LabelOf(row) == Label::kPass || rows.size() == kNeighbours) break;
      if (LabelOf(row) == Label::kNotRun && !Predicted(row)) rows.push_back(row);
    }
    // A neighbourhood where nothing passes is not worth more than the random trials.
    neighbours_planned_ += rows.size();
    neighbours_left_ = !rows.empty() && neighbours_planned_ < kRandomTrials;
  }

  // Runs one batch: a small one while the rule is young, or where a surprise would be costly.
  void Advance(Kind kind) {
    const int passes =
        kind >= kSurvey ? 1 : ledger_.PassesFor(kind == kOutside ? kProbeChance : kProofChance);
    const size_t most = std::min(kMaxBatch, 16 + static_cast<size_t>(result_.survived));
    const double surprise = 1 / (2 + static_cast<double>(result_.survived));
    double seconds = std::min(ledger_.SecondsLeft() / 8, std::max(0.25, ledger_.FailureCost()));
    Rows batch;
    for (auto& rows = lanes_[kind].rows; !rows.empty() && batch.size() < most; rows.pop_front()) {
      const Row row = rows.front();
      const bool probed = LabelOf(row) == Label::kPass && ledger_.counts(row).passes >= passes;
      if (probed || (LabelOf(row) != Label::kNotRun && LabelOf(row) != Label::kPass)) continue;
      const bool predicted = Predicted(row);
      if (kind != kDear && kind != kNear && !predicted && ledger_.UsualCost(row) > kDearSeconds) {
        lanes_[kDear].rows.push_back(row);
        continue;
      }
      seconds -=
          ledger_.UsualCost(row) * passes + ledger_.FailureCost() * (predicted ? 1 : surprise);
      if (seconds < 0 && !batch.empty()) break;
      batch.push_back(row);
    }

    const double before = ledger_.seconds();
    const size_t known = ledger_.tried().size();
    ledger_.RunUntil(batch, passes);
    // The survey meets flaky failures too, and the budget must not end on their chance passes.
    std::erase_if(batch, [&](Row row) { return !Predicted(row); });
    ledger_.RunUntil(batch, ledger_.PassesFor(kProofChance));
    lanes_[kind].seconds += ledger_.seconds() - before;
    if (Revise() || !theory_.rule()) return;
    for (Row row : std::span(ledger_.tried()).subspan(known)) {
      result_.survived += LabelOf(row) == Label::kPass || LabelOf(row) == Label::kFail;
      result_.survived_failing += LabelOf(row) == Label::kFail;
    }
  }

  // The neighbour is advice to a user, so it passes as often as a flaky failure demands.
  void ConfirmNearest() {
    for (Row row : ByDistance()) {
      if (LabelOf(row) != Label::kPass) continue;
      ledger_.RunUntil({row}, ledger_.PassesFor(kProofChance));
      if (LabelOf(row) != Label::kPass) continue;
      result_.nearest_passing = planner_[row];
      break;
    }
    if (Revise()) result_.finished = false;
  }

  const Planner planner_;
  Ledger ledger_;
  Theory theory_;
  std::array<Lane, kKinds> lanes_;
  size_t depth_ = 0;  // How many rows the present rule's attack has drawn on.
  Rows by_distance_;
  bool neighbours_left_ = true;
  size_t neighbours_planned_ = 0;
  AlgorithmResult result_;
};

}  // namespace

AlgorithmResult SearchAlgorithms(const AlgorithmProblem& problem) {
  Search search(problem);
  if (problem.exhaustive) {
    search.RunAll();
  } else {
    search.RunWithinBudget();
  }
  return search.Conclude();
}

}  // namespace gemmrepro
