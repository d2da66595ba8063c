// The file of --rules: which of cuBLASLt's algorithms the guard is to keep some calls from.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capture/options/match.h"

namespace gemmrepro {

struct GuardRule {
  // Fits a configuration that has one of the listed values for each knob that has a list.
  using Pattern = Table<Knob, std::vector<int32_t>, kKnobs.size()>;

  int line = 0;
  int capability = 0;  // 90 for 9.0.
  int first_version = 0;
  int last_version = 0;
  std::string calls;  // The text of `match`.
  Match match;
  std::vector<Pattern> avoid;
  std::optional<Config> prefer;
  bool is_only_choice = false;  // The file's `always`: `prefer` runs even where the call is right.

  bool AppliesTo(const Call& call, int gpu_capability, int cublas_version) const;
  bool Avoids(const Config& config) const;
};

using GuardRules = std::vector<GuardRule>;

// Both throw Error, with the line. The second names the file too.
GuardRules ParseGuardRules(std::string_view text);
GuardRules ReadGuardRules(const std::string& path);
std::string ReadRulesText(const std::string& path);
// Whole lines, which can be appended to a file of others.
std::string GuardRuleText(const GuardRule& rule);

}  // namespace gemmrepro
