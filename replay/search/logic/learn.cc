// Every rule has a cost, which stands for its length in words, and the learner looks for the
// cheapest rule that covers all failing examples and admits no passing one.
//
// One clause. Given a group of failing examples and a set of knobs, the narrowest clause lists the
// values that the group has in each of those knobs. If that clause admits a passing example, then
// so does any other over those knobs. There are few knobs, so BestClauseFor tries every set. It
// then lets each list become a band ("4 to 32") or a complement ("other than 1") where that is
// cheaper and still admits no passing example.
//
// Several clauses. This is a set cover, and it is solved greedily. BestNextClause finds the clause
// that covers the most remaining failures for its cost. Before each such step, the learner tries to
// cover all that remain with one last clause, and it keeps the cheapest complete rule.
//
// Sets of examples are bit sets, so testing a clause against all examples takes a few ANDs.
#include "replay/search/logic/learn.h"

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <map>
#include <vector>

namespace gemmrepro {
namespace {

using ExampleSet = std::bitset<kMaxExamples>;
// A column is a knob whose value varies among the examples. This holds their indexes.
using ColumnSet = std::vector<size_t>;
template <class Value>
using PerColumn = std::array<Value, kKnobs.size()>;

// Costs, in units so fine that TieBreakCost only breaks ties.
constexpr int kClauseCost = 400;
constexpr int kConditionCost = 800;
constexpr int kComplementCost = 500;
constexpr int kImpossibleCost = 1 << 29;

// The cost of spelling out one value. Ids are cheap, so that a few of them beat one value of a knob
// that merely goes with them.
int ValueCost(Knob knob) {
  constexpr int kIdCost = 100;
  constexpr int kTileCost = 500;
  constexpr int kOtherCost = 400;
  if (knob == Knob::id) return kIdCost;
  return knob == Knob::tile ? kTileCost : kOtherCost;
}

// Between rules of one length, the preferred knobs win, and then those that kKnobs lists first.
int TieBreakCost(Knob knob) {
  constexpr std::array kPreferred = {Knob::id, Knob::reduction, Knob::split_k};
  if (const auto* found = std::ranges::find(kPreferred, knob); found != kPreferred.end())
    return static_cast<int>(found - kPreferred.begin());
  const auto* listed = std::ranges::find(kKnobs, knob, &Attribute<Knob>::key);
  return static_cast<int>(std::ssize(kPreferred) + (listed - kKnobs.begin()));
}

// Whether the knob's values are quantities and not names, so that a band of them means something.
bool IsQuantity(Knob knob) { return knob == Knob::split_k || knob == Knob::custom; }

// The examples that match something: one value of a knob, or any of several.
struct MatchingExamples {
  ExampleSet failing, passing;

  void Add(const MatchingExamples& other) {
    failing |= other.failing;
    passing |= other.passing;
  }
};

struct KnobColumn {
  Knob knob;
  std::map<int32_t, MatchingExamples> examples_by_value;
};

// The values that a group of failing examples has in one column, and all examples that have them.
struct ValueList {
  std::vector<int32_t> values;
  MatchingExamples examples;
};

struct CandidateCondition {
  Condition condition;
  MatchingExamples examples;
  int cost = 0;  // Of its values alone.
};

struct CandidateClause {
  Clause clause;
  ExampleSet covered;  // The failing examples that it matches.
  int cost = kImpossibleCost;
};

int TotalCost(const std::vector<CandidateClause>& clauses) {
  int cost = 0;
  for (const CandidateClause& candidate : clauses) cost += candidate.cost;
  return cost;
}

// The cheapest of a list, a band and a complement that holds the list's values and keeps out the
// passing examples in `to_exclude`. It gives nothing where there are none to keep out.
std::optional<CandidateCondition> CheapestCondition(const KnobColumn& column, const ValueList& list,
                                                    const ExampleSet& to_exclude) {
  constexpr int kValuesInBand = 2;
  MatchingExamples in_band, in_complement;
  std::vector<int32_t> excluded;
  for (const auto& [value, examples] : column.examples_by_value) {
    if (value >= list.values.front() && value <= list.values.back()) in_band.Add(examples);
    if ((examples.passing & to_exclude).any()) {
      excluded.push_back(value);
    } else {
      in_complement.Add(examples);
    }
  }
  if (excluded.empty()) return std::nullopt;

  const int value_cost = ValueCost(column.knob);
  const int value_count = static_cast<int>(list.values.size());
  CandidateCondition best{
      {.knob = column.knob, .values = list.values}, list.examples, value_cost * value_count};
  if (IsQuantity(column.knob) && value_count > kValuesInBand &&
      (in_band.passing & to_exclude).none()) {
    best.condition.band = true;
    best.examples = in_band;
    best.cost = value_cost * kValuesInBand;
  }
  const int complement_cost = kComplementCost + value_cost * static_cast<int>(excluded.size());
  if (complement_cost < best.cost) {
    best.condition.band = false;
    best.condition.complement = true;
    best.condition.excluded = std::move(excluded);
    best.examples = in_complement;
    best.cost = complement_cost;
  }
  return best;
}

class RuleLearner {
 public:
  RuleLearner(std::span<const Config> failing, std::span<const Config> passing)
      : failing_(failing) {
    for (size_t i = 0; i < failing.size(); ++i) all_.failing.set(i);
    for (size_t i = 0; i < passing.size(); ++i) all_.passing.set(i);
    for (const auto& knob : kKnobs) {
      KnobColumn column{knob.key, {}};
      for (size_t i = 0; i < failing.size(); ++i)
        column.examples_by_value[failing[i][knob.key]].failing.set(i);
      for (size_t i = 0; i < passing.size(); ++i)
        column.examples_by_value[passing[i][knob.key]].passing.set(i);
      if (column.examples_by_value.size() > 1) columns_.push_back(std::move(column));
    }
    for (unsigned mask = 0; mask < 1U << columns_.size(); ++mask) {
      ColumnSet& columns = column_sets_.emplace_back();
      for (unsigned rest = mask; rest != 0; rest &= rest - 1)
        columns.push_back(std::countr_zero(rest));
    }
    std::ranges::stable_sort(column_sets_, {}, &ColumnSet::size);
  }

  // Empty where nothing fails, or where no rule was found.
  std::vector<CandidateClause> CheapestClauses() const {
    constexpr int kLeastCostOfTwoClauses = 2 * (kClauseCost + kConditionCost);
    std::vector<CandidateClause> best, chosen;
    int best_cost = kImpossibleCost;
    ExampleSet uncovered = all_.failing;
    while (uncovered.any() && chosen.size() < kMaxClauses) {
      if (CandidateClause last = BestClauseFor(uncovered); last.cost < kImpossibleCost) {
        std::vector<CandidateClause> complete = chosen;
        complete.push_back(std::move(last));
        RemoveOverlap(complete);
        if (const int cost = TotalCost(complete); cost < best_cost) {
          best_cost = cost;
          best = std::move(complete);
        }
      }
      // Another round would add one greedy clause and one last clause.
      if (TotalCost(chosen) + kLeastCostOfTwoClauses >= best_cost) break;
      chosen.push_back(BestNextClause(uncovered));
      if (chosen.back().cost == kImpossibleCost) break;
      uncovered &= ~chosen.back().covered;
    }
    return best;
  }

 private:
  ValueList ValuesOf(size_t column, const ExampleSet& group) const {
    ValueList list;
    for (const auto& [value, examples] : columns_[column].examples_by_value) {
      if ((examples.failing & group).none()) continue;
      list.values.push_back(value);
      list.examples.Add(examples);
    }
    return list;
  }

  // Turns lists of values, which together must admit no passing example, into a clause. The clause
  // is impossible where a column is needless, because a smaller set of columns says the same.
  CandidateClause ClauseFrom(const ColumnSet& columns, const PerColumn<ValueList>& lists) const {
    CandidateClause result{{}, all_.failing, kClauseCost};
    PerColumn<ExampleSet> admitted;
    for (size_t c : columns) admitted[c] = lists[c].examples.passing;
    for (size_t c : columns) {
      ExampleSet admitted_by_others = all_.passing;
      for (size_t other : columns) {
        if (other != c) admitted_by_others &= admitted[other];
      }
      std::optional<CandidateCondition> cheapest =
          CheapestCondition(columns_[c], lists[c], admitted_by_others);
      if (!cheapest) return {};
      admitted[c] = cheapest->examples.passing;
      result.covered &= cheapest->examples.failing;
      result.cost += kConditionCost + TieBreakCost(columns_[c].knob) + cheapest->cost;
      result.clause.conditions.push_back(std::move(cheapest->condition));
    }
    return result;
  }

  // The cheapest single clause that covers all of `group`.
  CandidateClause BestClauseFor(const ExampleSet& group) const {
    PerColumn<ValueList> lists;
    for (size_t c = 0; c < columns_.size(); ++c) lists[c] = ValuesOf(c, group);
    CandidateClause best;
    for (const ColumnSet& columns : column_sets_) {
      ExampleSet wrongly_admitted = all_.passing;
      int least_cost = kClauseCost;
      for (size_t c : columns) {
        wrongly_admitted &= lists[c].examples.passing;
        least_cost += kConditionCost + ValueCost(columns_[c].knob);
      }
      if (least_cost >= best.cost || wrongly_admitted.any()) continue;
      CandidateClause next = ClauseFrom(columns, lists);
      if (next.cost < best.cost) best = std::move(next);
    }
    return best;
  }

  // Goes through failing examples in order, and takes each that a clause over `columns` can cover
  // as well without admitting a passing example. It takes none if it cannot take the first.
  ExampleSet GrowGroup(const ColumnSet& columns, std::span<const size_t> order) const {
    ExampleSet group;
    PerColumn<ExampleSet> admitted, admitted_with_next;
    for (size_t example : order) {
      ExampleSet wrongly_admitted = all_.passing;
      for (size_t c : columns) {
        const int32_t value = failing_[example][columns_[c].knob];
        admitted_with_next[c] = admitted[c] | columns_[c].examples_by_value.at(value).passing;
        wrongly_admitted &= admitted_with_next[c];
      }
      if (wrongly_admitted.any() && group.none()) break;
      if (wrongly_admitted.any()) continue;
      group.set(example);
      for (size_t c : columns) admitted[c] = admitted_with_next[c];
    }
    return group;
  }

  // The clause that covers most of `uncovered` for its cost. A group depends on the example that it
  // grows from, so a few of those are tried.
  CandidateClause BestNextClause(const ExampleSet& uncovered) const {
    constexpr size_t kFirstExamples = 3;
    constexpr size_t kUsualMostColumns = 3;  // More are tried only while no clause has been found.
    std::vector<size_t> order;
    for (size_t i = 0; i < failing_.size(); ++i) {
      if (uncovered[i]) order.push_back(i);
    }
    const auto covered_per_cost = [&](const CandidateClause& candidate) {
      return static_cast<double>((candidate.covered & uncovered).count()) / candidate.cost;
    };
    CandidateClause best;
    for (size_t attempt = 0; attempt < std::min(kFirstExamples, order.size()); ++attempt) {
      for (const ColumnSet& columns : column_sets_) {
        if (columns.size() > kUsualMostColumns && best.cost < kImpossibleCost) break;
        const ExampleSet group = GrowGroup(columns, order);
        if (group.none()) continue;
        PerColumn<ValueList> lists;
        for (size_t c : columns) lists[c] = ValuesOf(c, group);
        CandidateClause next = ClauseFrom(columns, lists);
        if (covered_per_cost(next) > covered_per_cost(best)) best = std::move(next);
      }
      const ptrdiff_t next_first = std::max<ptrdiff_t>(1, order.size() / kFirstExamples);
      std::ranges::rotate(order, order.begin() + next_first);
    }
    return best;
  }

  // Cuts each clause down to the examples that no other covers, and drops it if there are none.
  void RemoveOverlap(std::vector<CandidateClause>& clauses) const {
    for (size_t i = 0; clauses.size() > 1 && i < clauses.size(); ++i) {
      ExampleSet own = all_.failing;
      for (size_t other = 0; other < clauses.size(); ++other) {
        if (other != i) own &= ~clauses[other].covered;
      }
      CandidateClause shorter = own.any() ? BestClauseFor(own) : CandidateClause{.cost = 0};
      if (shorter.cost < clauses[i].cost) clauses[i] = std::move(shorter);
    }
    std::erase_if(clauses, [](const CandidateClause& clause) { return clause.covered.none(); });
  }

  std::span<const Config> failing_;
  MatchingExamples all_;
  std::vector<KnobColumn> columns_;
  std::vector<ColumnSet> column_sets_;  // All of them, smallest first.
};

}  // namespace

std::optional<Rule> LearnRule(std::span<const Config> failing, std::span<const Config> passing) {
  if (failing.size() > kMaxExamples || passing.size() > kMaxExamples) return std::nullopt;
  Rule rule;
  for (CandidateClause& candidate : RuleLearner(failing, passing).CheapestClauses())
    rule.clauses.push_back(std::move(candidate.clause));
  if (rule.clauses.empty() && !failing.empty()) return std::nullopt;
  return rule;
}

}  // namespace gemmrepro
