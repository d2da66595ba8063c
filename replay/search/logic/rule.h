// A statement of which configurations fail: an OR of clauses, each an AND of conditions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/call/attributes.h"

namespace gemmrepro {

// A test of one knob, in one of three forms: a list ("split-K 9 or 10"), a band ("split-K 4 to 32")
// or a complement ("split-K other than 1"). It is a list where neither flag is set, and never has
// both. A band and a complement also match values that were not tried, as their words say.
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

}  // namespace gemmrepro
