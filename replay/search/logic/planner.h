// Chooses which configurations are worth a trial. It runs nothing.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/call/attributes.h"
#include "replay/search/logic/algorithm_search.h"
#include "replay/search/logic/rule.h"

namespace gemmrepro {

// A configuration's place in the planner's own order: a fixed shuffle in which small ids come
// early, so that any prefix is a varied sample.
using Row = uint32_t;
using Rows = std::vector<Row>;

// Untried rows that could refute a rule, the most telling first.
struct Attack {
  Rows inside;   // Predicted to fail: every value of every knob that a clause admits.
  Rows outside;  // Meet all of a clause but one condition: every other value of that knob.
};

// `labels` always has one entry for each row, kNotRun where it is untried.
class Planner {
 public:
  Planner(std::span<const Config> space, const std::optional<Config>& start);

  size_t size() const { return configs_.size(); }
  const Config& operator[](Row row) const { return configs_[row]; }
  std::optional<Row> start() const { return start_; }
  // Every row in the order of the space, then the start if it was missing.
  const Rows& listed() const { return listed_; }

  // An untried row of each id that has neither passed nor failed in any way.
  Rows UnseenIds(std::span<const Label> labels) const;
  // Rows that give each id every value of every knob, then do so again, then `random` more.
  Rows Survey(size_t random) const;
  // Draws on the first `depth` rows alone.
  Attack AttackOn(const Rule& rule, std::span<const Label> labels, size_t depth) const;
  // Every row, nearest first, in the sense of AlgorithmResult::nearest_passing.
  Rows ByDistanceFrom(Row anchor) const;

 private:
  // A cell is one value of one knob under one id.
  using Cells = Table<Knob, uint32_t, kKnobs.size()>;

  std::vector<Config> configs_;
  std::vector<Cells> cells_;
  size_t cell_count_ = 0;
  Rows listed_;
  std::optional<Row> start_;
};

}  // namespace gemmrepro
