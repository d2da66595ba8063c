#include "replay/search/logic/planner.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <random>
#include <unordered_map>
#include <utility>

namespace gemmrepro {
namespace {

constexpr int kTrialsPerCell = 2;
// An id's configurations differ among themselves far more than those with one value of another
// knob do, so it takes more trials to show that an id lies outside a clause.
constexpr int kTrialsPerId = 12;
// Taken on each side of a clause whatever was tried before, so that every rule meets fresh trials.
constexpr size_t kRandomTestsPerSide = 48;

// The rows that were picked, by how much a trial of each is expected to tell.
struct PickedRows {
  Rows first_in_cell;    // Each covers a cell that had no trial.
  Rows further_in_cell;  // Each covers a cell that had fewer trials than its quota.
  Rows random;           // Their cells were full. The planner's shuffle makes them a random sample.
};

// Picks from the rows that it is offered until each cell has its quota of trials.
class CellCoverage {
 public:
  CellCoverage(size_t cell_count, size_t random_rows)
      : trials_in_cell_(cell_count), random_rows_(random_rows) {}

  void CountTrial(std::span<const uint32_t> cells) {
    for (uint32_t cell : cells) ++trials_in_cell_[cell];
  }

  void Offer(Row row, std::span<const uint32_t> cells, int quota) {
    int fewest_trials = quota;
    for (uint32_t cell : cells) fewest_trials = std::min(fewest_trials, trials_in_cell_[cell]);
    if (fewest_trials < quota) {
      CountTrial(cells);
      (fewest_trials == 0 ? picked_.first_in_cell : picked_.further_in_cell).push_back(row);
    } else if (picked_.random.size() < random_rows_) {
      picked_.random.push_back(row);
    }
  }

  const PickedRows& picked() const { return picked_; }

 private:
  std::vector<int> trials_in_cell_;
  size_t random_rows_;
  PickedRows picked_;
};

// The most telling rows first. Among rows that tell as much, the coverages take turns.
Rows MostTellingFirst(std::span<const CellCoverage> coverages) {
  Rows rows;
  for (const auto list :
       {&PickedRows::first_in_cell, &PickedRows::further_in_cell, &PickedRows::random}) {
    size_t longest = 0;
    for (const CellCoverage& coverage : coverages)
      longest = std::max(longest, (coverage.picked().*list).size());
    for (size_t turn = 0; turn < longest; ++turn) {
      for (const CellCoverage& coverage : coverages) {
        const Rows& picked = coverage.picked().*list;
        if (turn < picked.size()) rows.push_back(picked[turn]);
      }
    }
  }
  return rows;
}

// The conditions of a clause that a configuration does not meet.
struct MissedConditions {
  int count = 0;         // Counted no further than two.
  Knob knob = Knob::id;  // Of the last one counted.
};

MissedConditions ConditionsMissed(const Clause& clause, const Config& config) {
  MissedConditions missed;
  for (const Condition& condition : clause.conditions) {
    if (condition.Matches(config)) continue;
    missed = {missed.count + 1, condition.knob};
    if (missed.count == 2) break;
  }
  return missed;
}

// Orders by the number of knobs changed, then by whether the id is one of them, then by the size of
// the change. The three are packed into one integer, which sorts quickly.
uint64_t ConfigDistance(const Config& from, const Config& to) {
  constexpr int kAmountBits = 47;
  const bool toggles_split = (from[Knob::split_k] > 1) != (to[Knob::split_k] > 1);
  const uint64_t id_changed = from[Knob::id] != to[Knob::id] ? 1 : 0;
  uint64_t knobs_changed = 0;
  uint64_t amount = 0;
  for (const auto& knob : kKnobs) {
    if (knob.key == Knob::reduction && toggles_split) continue;
    knobs_changed += from[knob.key] != to[knob.key];
    amount += std::abs(int64_t{from[knob.key]} - to[knob.key]);
  }
  return knobs_changed << (kAmountBits + 1) | id_changed << kAmountBits | amount;
}

// The caller's configurations in their order, followed by the start if it is not among them.
struct GivenConfigs {
  std::span<const Config> space;
  const Config* extra = nullptr;

  size_t size() const { return space.size() + (extra != nullptr ? 1 : 0); }
  const Config& operator[](size_t i) const { return i < space.size() ? space[i] : *extra; }
};

// The row of each configuration. They are sorted by a random number times the square root of the
// size of their id, so each id's share of the first rows goes with that square root.
Rows ShuffledRows(const GivenConfigs& given) {
  std::map<int32_t, double> size_of_id;
  for (size_t i = 0; i < given.size(); ++i) ++size_of_id[given[i][Knob::id]];
  std::mt19937 random;  // The standard fixes its sequence.
  std::vector<std::pair<double, uint32_t>> order(given.size());
  for (uint32_t i = 0; i < given.size(); ++i)
    order[i] = {static_cast<double>(random()) * std::sqrt(size_of_id[given[i][Knob::id]]), i};
  std::sort(order.begin(), order.end());
  Rows rows(given.size());
  for (Row row = 0; row < given.size(); ++row) rows[order[row].second] = row;
  return rows;
}

// Gives each cell a number, from 0, in the order in which they are met.
class CellNumbering {
 public:
  uint32_t NumberOf(const Config& config, Knob knob) {
    const uint64_t id_and_value =
        static_cast<uint64_t>(config[Knob::id]) << 32 | static_cast<uint32_t>(config[knob]);
    const auto [entry, is_new] = numbers_[knob].try_emplace(id_and_value, count_);
    if (is_new) ++count_;
    return entry->second;
  }

  size_t count() const { return count_; }

 private:
  Table<Knob, std::unordered_map<uint64_t, uint32_t>, kKnobs.size()> numbers_;
  size_t count_ = 0;
};

}  // namespace

Planner::Planner(std::span<const Config> space, const std::optional<Config>& start) {
  const size_t start_at = start ? std::ranges::find(space, *start) - space.begin() : 0;
  const GivenConfigs given{space, start && start_at == space.size() ? &*start : nullptr};
  rows_in_given_order_ = ShuffledRows(given);
  if (start) start_ = rows_in_given_order_[start_at];

  configs_.resize(given.size());
  cells_.resize(given.size());
  CellNumbering numbering;
  Cells cells{};
  for (size_t i = 0; i < given.size(); ++i) {
    const Config& config = given[i];
    // A configuration mostly shares its cells with the one before it, which saves looking them up.
    const bool same_id = i > 0 && given[i - 1][Knob::id] == config[Knob::id];
    for (const auto& knob : kKnobs) {
      if (same_id && given[i - 1][knob.key] == config[knob.key]) continue;
      cells[knob.key] = numbering.NumberOf(config, knob.key);
    }
    configs_[rows_in_given_order_[i]] = config;
    cells_[rows_in_given_order_[i]] = cells;
  }
  cell_count_ = numbering.count();
}

Rows Planner::OneOfEachUnseenId(std::span<const Label> labels) const {
  std::vector<bool> seen(cell_count_);
  for (Row row = 0; row < size(); ++row) {
    if (labels[row] != Label::kNotRun && labels[row] != Label::kRefused) {
      seen[cells_[row][Knob::id]] = true;
    }
  }
  Rows rows;
  for (Row row = 0; row < size(); ++row) {
    if (labels[row] != Label::kNotRun || seen[cells_[row][Knob::id]]) continue;
    seen[cells_[row][Knob::id]] = true;
    rows.push_back(row);
  }
  return rows;
}

Rows Planner::Survey(size_t random_rows) const {
  CellCoverage coverage(cell_count_, random_rows);
  for (Row row = 0; row < size(); ++row) coverage.Offer(row, cells_[row], kTrialsPerCell);
  return MostTellingFirst({&coverage, 1});
}

RuleTests Planner::TestsOf(const Rule& rule, std::span<const Label> labels,
                           size_t rows_to_scan) const {
  std::vector<CellCoverage> insides, outsides;
  for (const Clause& clause : rule.clauses) {
    CellCoverage& inside = insides.emplace_back(cell_count_, kRandomTestsPerSide);
    CellCoverage& outside = outsides.emplace_back(cell_count_, kRandomTestsPerSide);
    // Calls `use` with the side of the clause that the row tests, if any, the cells that it covers
    // there, and their quota. A row outside tests only the value that puts it outside. A row that
    // another clause explains says nothing about this one's edge.
    const auto with_side_of = [&](Row row, const auto& use) {
      const MissedConditions missed = ConditionsMissed(clause, configs_[row]);
      if (missed.count == 0) {
        use(inside, cells_[row], kTrialsPerCell);
      } else if (missed.count == 1 && !rule.Matches(configs_[row])) {
        use(outside, std::span(&cells_[row][missed.knob], 1),
            missed.knob == Knob::id ? kTrialsPerId : kTrialsPerCell);
      }
    };
    for (Row row = 0; row < size(); ++row) {
      if (labels[row] != Label::kPass && labels[row] != Label::kFail) continue;
      with_side_of(row, [](CellCoverage& side, std::span<const uint32_t> cells, int /*quota*/) {
        side.CountTrial(cells);
      });
    }
    for (Row row = 0; row < std::min(rows_to_scan, size()); ++row) {
      if (labels[row] != Label::kNotRun) continue;
      with_side_of(row, [&](CellCoverage& side, std::span<const uint32_t> cells, int quota) {
        side.Offer(row, cells, quota);
      });
    }
  }
  return {MostTellingFirst(insides), MostTellingFirst(outsides)};
}

Rows Planner::ByDistanceFrom(Row anchor) const {
  std::vector<std::pair<uint64_t, Row>> order(size());
  for (Row row = 0; row < size(); ++row)
    order[row] = {ConfigDistance(configs_[anchor], configs_[row]), row};
  std::sort(order.begin(), order.end());
  Rows rows(size());
  for (size_t i = 0; i < size(); ++i) rows[i] = order[i].second;
  return rows;
}

}  // namespace gemmrepro
