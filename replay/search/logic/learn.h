// Finds the shortest rule that separates failing from passing examples.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "core/call/attributes.h"
#include "replay/search/logic/rule.h"

namespace gemmrepro {

inline constexpr size_t kMaxExamples = 1024;
inline constexpr size_t kMaxClauses = 6;

// The rule matches every one of `failing` and none of `passing`. Length counts conditions and the
// values that they spell out; ties go to the id, then the reduction, then split-K. Every set of
// knobs is weighed for a single clause, while several clauses are chosen greedily. Gives nothing
// where it needs more than kMaxClauses, or either list is longer than kMaxExamples.
std::optional<Rule> LearnRule(std::span<const Config> failing, std::span<const Config> passing);

}  // namespace gemmrepro
