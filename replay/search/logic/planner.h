// Chooses which configurations are worth a trial. It runs nothing.
//
// A bug usually depends on a few knobs of one algorithm. So the planner aims to cover cells, where
// a cell is one value of one knob under one id, such as "split-K 9 under algorithm 66". There are
// far fewer cells than configurations, and one trial covers a cell of every knob at once.
//
// The planner shuffles the configurations once, in a fixed way. To make a plan, it walks them in
// that order and picks each that covers a cell which still lacks trials. It adds some at random,
// for failures that need a combination of values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/call/attributes.h"
#include "replay/search/logic/algorithm_search.h"
#include "replay/search/logic/rule.h"

namespace gemmrepro {

// A configuration's place in the shuffle. Ids that have few configurations come early in it, so the
// first rows are a varied sample, however many of them are taken.
using Row = uint32_t;
using Rows = std::vector<Row>;

// Untried rows that could refute a rule, the most telling first.
struct RuleTests {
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
  const Rows& rows_in_given_order() const { return rows_in_given_order_; }

  // An untried row of each id that has neither passed nor failed in any way.
  Rows OneOfEachUnseenId(std::span<const Label> labels) const;
  // Rows that cover every cell, then rows that cover each again, then `random_rows` more.
  Rows Survey(size_t random_rows) const;
  // Picks only from the first `rows_to_scan` rows. All earlier trials count towards covering cells.
  RuleTests TestsOf(const Rule& rule, std::span<const Label> labels, size_t rows_to_scan) const;
  // Every row, nearest first, in the sense of AlgorithmResult::nearest_passing.
  Rows ByDistanceFrom(Row anchor) const;

 private:
  // The numbers of the cells that one configuration covers.
  using Cells = Table<Knob, uint32_t, kKnobs.size()>;

  std::vector<Config> configs_;
  std::vector<Cells> cells_;
  size_t cell_count_ = 0;
  Rows rows_in_given_order_;
  std::optional<Row> start_;
};

}  // namespace gemmrepro
