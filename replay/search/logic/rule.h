// A statement of which configurations fail: an OR of clauses, each an AND of conditions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "core/base/text.h"
#include "core/call/attributes.h"
#include "core/call/names.h"

namespace gemmrepro {

// "The knob is one of `values`". At most one flag is set. Either widens the condition to untried
// values exactly as its text does.
struct Condition {
  Knob knob = Knob::id;
  std::vector<int32_t> values;    // Seen to fail. Ascending, never empty.
  bool band = false;              // Holds from the first of `values` to the last.
  bool complement = false;        // Holds for everything but `excluded`.
  std::vector<int32_t> excluded;  // Ascending. Empty unless `complement`.

  bool Matches(const Config& config) const {
    const int32_t value = config[knob];
    if (band) return value >= values.front() && value <= values.back();
    if (complement) return !std::binary_search(excluded.begin(), excluded.end(), value);
    return std::binary_search(values.begin(), values.end(), value);
  }
};

// Names each knob at most once. With no conditions it matches everything.
struct Clause {
  std::vector<Condition> conditions;

  bool Matches(const Config& config) const {
    return std::ranges::all_of(conditions, [&](const auto& c) { return c.Matches(config); });
  }
};

// With no clauses it matches nothing.
struct Rule {
  std::vector<Clause> clauses;

  bool Matches(const Config& config) const {
    return std::ranges::any_of(clauses, [&](const auto& c) { return c.Matches(config); });
  }
};

// "split-K 9, 10 or 12", "split-K 4 to 32", "split-K other than 1". A long list ends in a count.
inline std::string ConditionText(const Condition& condition) {
  constexpr size_t kMaxWords = 16;
  const auto& knob = InfoOf(condition.knob);
  const auto& values = condition.complement ? condition.excluded : condition.values;
  if (condition.band) {
    return Format("{} {} to {}", knob.label, NameOf(knob.vocabulary, values.front()),
                  NameOf(knob.vocabulary, values.back()));
  }
  const size_t shown = values.size() > kMaxWords ? kMaxWords - 1 : values.size();
  std::vector<std::string> words;
  for (size_t i = 0; i < shown; ++i) words.push_back(NameOf(knob.vocabulary, values[i]));
  if (shown < values.size()) words.push_back(Format("{} more", values.size() - shown));
  return Format("{} {}{}", knob.label, condition.complement ? "other than " : "",
                Enumerate(words, "or"));
}

inline std::string ClauseText(const Clause& clause) {
  if (clause.conditions.empty()) return "every configuration";
  std::string text = ConditionText(clause.conditions[0]);
  for (size_t i = 1; i < clause.conditions.size(); ++i) {
    text += (i == 1 ? " with " : " and ") + ConditionText(clause.conditions[i]);
  }
  return text;
}

// A noun phrase: "algorithm 66 with split-K 9 or 10; or algorithm 21", "every configuration",
// "no configuration".
inline std::string RuleText(const Rule& rule) {
  if (rule.clauses.empty()) return "no configuration";
  std::vector<std::string> parts;
  for (const Clause& clause : rule.clauses) parts.push_back(ClauseText(clause));
  return Join(parts, "; or ");
}

}  // namespace gemmrepro
