#include "replay/report/rule_words.h"

#include <vector>

#include "core/base/text.h"
#include "core/call/names.h"

namespace gemmrepro {

std::string ConditionText(const Condition& condition) {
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

std::string ClauseText(const Clause& clause) {
  if (clause.conditions.empty()) return "every configuration";
  std::string text = ConditionText(clause.conditions[0]);
  for (size_t i = 1; i < clause.conditions.size(); ++i) {
    text += (i == 1 ? " with " : " and ") + ConditionText(clause.conditions[i]);
  }
  return text;
}

std::string RuleText(const Rule& rule) {
  if (rule.clauses.empty()) return "no configuration";
  std::vector<std::string> parts;
  for (const Clause& clause : rule.clauses) parts.push_back(ClauseText(clause));
  return Join(parts, "; or ");
}

}  // namespace gemmrepro
