#include "capture/options/guard_rules.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/file.h"
#include "core/base/toml.h"

namespace gemmrepro {
namespace {

constexpr int64_t kMostRuleBytes = 256 * kKiB;
// Of a version's minor and patch.
constexpr int kLargestPart = 99;

std::vector<int> DottedNumbers(const toml::node& node, size_t count, std::string_view example) {
  const std::string text = TextOf(node);
  std::vector<int> numbers;
  for (const std::string_view part : Split(text, '.')) {
    const int64_t number = ParseInteger(part).value_or(-1);
    numbers.push_back(number <= kLargestPart ? static_cast<int>(std::max<int64_t>(number, -1))
                                             : -1);
  }
  if (numbers.size() != count || std::ranges::min(numbers) < 0 || numbers[0] == 0)
    throw Error("\"{}\" should look like \"{}\"", Printable(text), example);
  return numbers;
}

int VersionIn(const toml::node& node) {
  const std::vector<int> parts = DottedNumbers(node, 3, "13.1.0");
  return CublasVersion(parts[0], parts[1], parts[2]);
}

int CapabilityIn(const toml::node& node) {
  const std::vector<int> parts = DottedNumbers(node, 2, "9.0");
  if (parts[1] > 9) throw Error("no GPU has that compute capability");
  return parts[0] * 10 + parts[1];
}

Knob KnobNamed(std::string_view name) {
  std::vector<std::string> names;
  for (const auto& knob : kKnobs) {
    if (names.emplace_back(knob.name) == name) return knob.key;
  }
  throw Error("an algorithm has only {}", Enumerate(names));
}

int32_t KnobValueIn(const toml::node& node) {
  const int64_t value = node.value_exact<int64_t>().value_or(-1);
  if (value < 0 || value > INT32_MAX) throw Error("it must be a whole number from 0 up");
  return static_cast<int32_t>(value);
}

GuardRule::Pattern PatternIn(const toml::node& node) {
  GuardRule::Pattern pattern;
  ForEachKey(node, [&](std::string_view key, const toml::node& value) {
    std::vector<int32_t>& values = pattern[KnobNamed(key)];
    if (!value.is_array()) return values.push_back(KnobValueIn(value));
    for (const toml::node& one : *value.as_array()) values.push_back(KnobValueIn(one));
    if (values.empty()) throw Error("its list is empty");
  });
  if (node.as_table()->empty()) throw Error("an empty table would forbid every algorithm");
  return pattern;
}

Config ConfigIn(const toml::node& node) {
  Config config{};
  config[Knob::split_k] = 1;
  ForEachKey(node, [&](std::string_view key, const toml::node& value) {
    config[KnobNamed(key)] = KnobValueIn(value);
  });
  if (!node.as_table()->contains("id")) throw Error("it needs an id");
  return config;
}

void ReadRuleKey(std::string_view key, const toml::node& value, GuardRule& rule) {
  if (key == "gpu") {
    rule.capability = CapabilityIn(value);
  } else if (key == "cublas_from") {
    rule.first_version = VersionIn(value);
  } else if (key == "cublas_through") {
    rule.last_version = VersionIn(value);
  } else if (key == "calls") {
    rule.match = Match(rule.calls = TextOf(value));
    if (rule.match.empty()) throw Error("it names no call; \"m>=0\" names all");
    if (rule.match.looks_beyond_arguments())
      throw Error("seq and label cannot be used, since equal calls are treated alike");
  } else if (key == "avoid") {
    if (!value.is_array() || value.as_array()->empty())
      throw Error("it must be a list such as [{{ id = 66, split_k = [9, 10] }}]");
    for (const toml::node& one : *value.as_array()) rule.avoid.push_back(PatternIn(one));
  } else if (key == "prefer") {
    rule.prefer = ConfigIn(value);
  } else if (key == "always") {
    rule.prefer = ConfigIn(value);
    rule.is_only_choice = true;
  } else {
    throw Error(
        "a rule has only gpu, cublas_from, cublas_through, calls, avoid, prefer and always");
  }
}

GuardRule RuleIn(const toml::node& node) {
  GuardRule rule{.line = static_cast<int>(node.source().begin.line)};
  ForEachKey(node, [&](std::string_view key, const toml::node& x) { ReadRuleKey(key, x, rule); });
  if (rule.is_only_choice && (!rule.avoid.empty() || node.as_table()->contains("prefer")))
    throw LocatedError("line {}: a rule with always can have no avoid or prefer", rule.line);
  for (const char* needed : {"gpu", "cublas_from", "cublas_through", "calls",
                             rule.is_only_choice ? "always" : "avoid"}) {
    if (!node.as_table()->contains(needed))
      throw LocatedError("line {}: this rule lacks {}", rule.line, needed);
  }
  if (rule.last_version < rule.first_version)
    throw LocatedError("line {}: cublas_through lies before cublas_from", rule.line);
  if (rule.prefer && rule.Avoids(*rule.prefer))
    throw LocatedError("line {}: this rule prefers an algorithm that it avoids", rule.line);
  return rule;
}

std::string PatternText(const GuardRule::Pattern& pattern) {
  std::vector<std::string> parts;
  for (const auto& knob : kKnobs) {
    std::vector<std::string> values;
    for (const int32_t value : pattern[knob.key]) values.push_back(std::to_string(value));
    if (values.size() == 1) parts.push_back(Format("{} = {}", knob.name, values[0]));
    if (values.size() > 1) parts.push_back(Format("{} = [{}]", knob.name, Join(values, ", ")));
  }
  return Format("{{ {} }}", Join(parts, ", "));
}

}  // namespace

bool GuardRule::AppliesTo(const Call& call, int gpu_capability, int cublas_version) const {
  return gpu_capability == capability && cublas_version >= first_version &&
         cublas_version <= last_version && match.Selects(call, 0, "");
}

bool GuardRule::Avoids(const Config& config) const {
  return std::ranges::any_of(avoid, [&](const Pattern& pattern) {
    return std::ranges::all_of(kKnobs, [&](const auto& knob) {
      return pattern[knob.key].empty() ||
             std::ranges::count(pattern[knob.key], config[knob.key]) > 0;
    });
  });
}

GuardRules ParseGuardRules(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw Error("line 1: it is saved as UTF-16, and must be UTF-8");
  GuardRules rules;
  ForEachKey(ParseToml(text, "gpu = \"9.0\""), [&](std::string_view key, const toml::node& value) {
    if (key != "rule" || !value.is_array_of_tables())
      throw Error("each rule must begin with the line [[rule]]");
    for (const toml::node& one : *value.as_array()) rules.push_back(RuleIn(one));
  });
  return rules;
}

std::string ReadRulesText(const std::string& path) {
  const File file = File::OpenPlain(path);
  if (file.Size() > kMostRuleBytes)
    throw Error("{}: it is longer than {}", path, ExactBytes(kMostRuleBytes));
  return file.ReadAt(0, file.Size());
}

GuardRules ReadGuardRules(const std::string& path) {
  const std::string text = ReadRulesText(path);
  try {
    return ParseGuardRules(text);
  } catch (const Error& error) {
    throw Error("{}: {}", path, Printable(error.what()));
  }
}

std::string GuardRuleText(const GuardRule& rule) {
  std::string text = Format(
      "[[rule]]\ngpu = \"{}.{}\"\ncublas_from = \"{}\"\ncublas_through = \"{}\"\ncalls = \"{}\"\n",
      rule.capability / 10, rule.capability % 10, VersionText(rule.first_version),
      VersionText(rule.last_version), rule.calls);
  if (!rule.is_only_choice) {
    text += "avoid = [\n";
    for (const GuardRule::Pattern& pattern : rule.avoid)
      text += Format("  {},\n", PatternText(pattern));
    text += "]\n";
  }
  if (!rule.prefer) return text;
  GuardRule::Pattern preferred;
  for (const auto& knob : kKnobs) {
    const int32_t value = (*rule.prefer)[knob.key];
    if (value != 0 || IsOneOf(knob.key, Knob::id, Knob::split_k)) preferred[knob.key] = {value};
  }
  return text +
         Format("{} = {}\n", rule.is_only_choice ? "always" : "prefer", PatternText(preferred));
}

}  // namespace gemmrepro
