// Puts a rule about failing configurations into words.
#pragma once

#include <string>

#include "replay/search/logic/rule.h"

namespace gemmrepro {

// "split-K 9, 10 or 12", "split-K 4 to 32", "split-K other than 1". A long list ends in a count.
std::string ConditionText(const Condition& condition);
// "algorithm 66 with split-K 9 or 10".
std::string ClauseText(const Clause& clause);
// A noun phrase: "algorithm 66 with split-K 9 or 10; or algorithm 21", "every configuration",
// "no configuration".
std::string RuleText(const Rule& rule);

}  // namespace gemmrepro
