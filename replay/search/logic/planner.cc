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
// An id is far less uniform than one value of another knob.
constexpr int kTrialsPerId = 12;
// Taken on each side of a clause whatever was tried before, so that every rule meets fresh trials.
constexpr size_t kRandomProbes = 48;

// Fills cells to their quota. Rows that open a cell come out before those that repeat one.
class Picker {
 public:
  Picker(size_t cells, size_t random) : counts_(cells), random_(random) {}

  void Count(std::span<const uint32_t> cells) {
    for (uint32_t cell : cells) ++counts_[cell];
  }

  void Offer(Row row, std::span<const uint32_t> cells, int quota) {
    int least = quota;
    for (uint32_t cell : cells) least = std::min(least, counts_[cell]);
    if (least < quota) {
      Count(cells);
      tiers_[least == 0 ? 0 : 1].push_back(row);
    } else if (tiers_[2].size() < random_) {
      tiers_[2].push_back(row);
    }
  }

  const std::array<Rows, 3>& tiers() const { return tiers_; }

 private:
  std::vector<int> counts_;
  size_t random_;
  std::array<Rows, 3> tiers_;
};

// Tier by tier, taking from each picker in turn.
Rows Merge(std::span<const Picker> pickers) {
  Rows rows;
  for (size_t tier = 0; tier < 3; ++tier) {
    size_t longest = 0;
    for (const Picker& picker : pickers) longest = std::max(longest, picker.tiers()[tier].size());
    for (size_t i = 0; i < longest; ++i) {
      for (const Picker& picker : pickers) {
        if (i < picker.tiers()[tier].size()) rows.push_back(picker.tiers()[tier][i]);
      }
    }
  }
  return rows;
}

// How many conditions a configuration misses, counting no further than two, and on which knob.
std::pair<int, Knob> Misses(const Clause& clause, const Config& config) {
  std::pair<int, Knob> misses{0, Knob::id};
  for (const Condition& condition : clause.conditions) {
    if (condition.Matches(config)) continue;
    misses = {misses.first + 1, condition.knob};
    if (misses.first == 2) break;
  }
  return misses;
}

// Orders by the knobs changed, then by whether the id is one, then by the size of the change.
uint64_t Distance(const Config& from, const Config& to) {
  const bool toggles_split = (from[Knob::split_k] > 1) != (to[Knob::split_k] > 1);
  uint64_t knobs = 0, amount = 0;
  for (const auto& knob : kKnobs) {
    if (knob.key == Knob::reduction && toggles_split) continue;
    knobs += from[knob.key] != to[knob.key];
    amount += std::abs(int64_t{from[knob.key]} - to[knob.key]);
  }
  return knobs << 48 | uint64_t{from[Knob::id] != to[Knob::id]} << 47 | amount;
}

}  // namespace

Planner::Planner(std::span<const Config> space, const std::optional<Config>& start) {
  const size_t start_at = start ? std::ranges::find(space, *start) - space.begin() : 0;
  const size_t count = space.size() + (start && start_at == space.size());
  const auto source = [&](size_t i) -> const Config& {
    return i < space.size() ? space[i] : *start;
  };

  // Each id's share of a prefix goes with the square root of its size.
  std::map<int32_t, double> sizes;
  for (size_t i = 0; i < count; ++i) ++sizes[source(i)[Knob::id]];
  std::mt19937 random;  // The standard fixes its sequence.
  std::vector<std::pair<double, Row>> order(count);
  for (Row i = 0; i < count; ++i) {
    order[i] = {static_cast<double>(random()) * std::sqrt(sizes[source(i)[Knob::id]]), i};
  }
  std::sort(order.begin(), order.end());
  listed_.resize(count);
  for (Row row = 0; row < count; ++row) listed_[order[row].second] = row;
  if (start) start_ = listed_[start_at];

  configs_.resize(count);
  cells_.resize(count);
  Table<Knob, std::unordered_map<uint64_t, uint32_t>, kKnobs.size()> numbers;
  Cells cells{};
  for (size_t i = 0; i < count; ++i) {
    const Config& config = source(i);
    const bool same_id = i > 0 && source(i - 1)[Knob::id] == config[Knob::id];
    for (const auto& knob : kKnobs) {
      if (same_id && source(i - 1)[knob.key] == config[knob.key]) continue;
      const uint64_t key =
          static_cast<uint64_t>(config[Knob::id]) << 32 | static_cast<uint32_t>(config[knob.key]);
      const auto [entry, added] = numbers[knob.key].try_emplace(key, cell_count_);
      cell_count_ += added;
      cells[knob.key] = entry->second;
    }
    configs_[listed_[i]] = config;
    cells_[listed_[i]] = cells;
  }
}

Rows Planner::UnseenIds(std::span<const Label> labels) const {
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

Rows Planner::Survey(size_t random) const {
  Picker picker(cell_count_, random);
  for (Row row = 0; row < size(); ++row) picker.Offer(row, cells_[row], kTrialsPerCell);
  return Merge({&picker, 1});
}

Attack Planner::AttackOn(const Rule& rule, std::span<const Label> labels, size_t depth) const {
  std::vector<Picker> inside, outside;
  for (const Clause& clause : rule.clauses) {
    Picker& in = inside.emplace_back(cell_count_, kRandomProbes);
    Picker& out = outside.emplace_back(cell_count_, kRandomProbes);
    const auto visit = [&](Row row, bool tried) {
      const auto [misses, knob] = Misses(clause, configs_[row]);
      // What another clause explains says nothing about this one's edge.
      if (misses > 1 || (misses == 1 && rule.Matches(configs_[row]))) return;
      std::span<const uint32_t> cells = cells_[row];
      if (misses == 1) cells = cells.subspan(static_cast<size_t>(knob), 1);
      Picker& picker = misses == 0 ? in : out;
      if (tried) return picker.Count(cells);
      picker.Offer(row, cells, misses == 1 && knob == Knob::id ? kTrialsPerId : kTrialsPerCell);
    };
    for (Row row = 0; row < size(); ++row) {
      if (labels[row] == Label::kPass || labels[row] == Label::kFail) visit(row, true);
    }
    for (Row row = 0; row < std::min(depth, size()); ++row) {
      if (labels[row] == Label::kNotRun) visit(row, false);
    }
  }
  return {Merge(inside), Merge(outside)};
}

Rows Planner::ByDistanceFrom(Row anchor) const {
  std::vector<std::pair<uint64_t, Row>> order(size());
  for (Row row = 0; row < size(); ++row)
    order[row] = {Distance(configs_[anchor], configs_[row]), row};
  std::sort(order.begin(), order.end());
  Rows rows(size());
  for (size_t i = 0; i < size(); ++i) rows[i] = order[i].second;
  return rows;
}

}  // namespace gemmrepro
