// The options of a recording. Each is a flag of `record`, a GEMMREPRO_ variable and a name for
// gemmrepro_configure().
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "capture/options/guard_rules.h"
#include "capture/options/match.h"
#include "core/base/arithmetic.h"

namespace gemmrepro {

// Without --max-bundles, a run has this many files of failures, and as many of selected calls.
inline constexpr int64_t kMostFilesOfKind = 1000;
// The selected calls after those go into packs.
inline constexpr int64_t kMostPackedCalls = 1'000'000;

inline constexpr const char* kCulpritVariable = "GEMMREPRO_CULPRIT";

struct Options {
  std::string out = "gemmrepro-out";
  bool all = false;
  Match match;
  bool sync = false;
  bool operands = false;
  int64_t operand_budget = kGiB;
  bool nan = false;
  bool verify = false;
  bool guard = false;
  bool trace = false;
  std::shared_ptr<const GuardRules> rules;
  std::string rules_path;  // Absolute, as `cache` is.
  std::string cache;       // Empty for the user's own folder of caches.
  bool no_cache = false;
  int64_t check_memory = kGiB;
  bool no_timeline = false;
  // Not in the table, since only `record` can do all that --culprit does. It sets the variable.
  bool waits_for_each_launch = false;
  double verify_budget = 0.005;
  std::optional<int64_t> max_bundles;
  int64_t max_bytes = 8 * kGiB;

  // Whether calls get a bundle though nothing failed.
  bool selects_calls() const { return all || !match.empty(); }
  bool packs_calls() const { return !max_bundles; }
  bool guards() const { return guard || rules != nullptr; }
  bool tests_new_calls() const { return verify || guards(); }
  bool watches_calls() const { return sync || operands || nan || verify; }
};

struct OptionInfo {
  std::string_view name;
  std::string_view value;  // What the value is called in help; empty for a switch.
  std::string_view help;
  void (*set)(Options&, std::string_view);

  // "GEMMREPRO_OPERAND_BUDGET".
  std::string variable() const;
};

std::span<const OptionInfo> OptionTable();
// Throws Error, naming the option, for an unknown name or a bad value.
void SetOption(Options& options, std::string_view name, std::string_view value);
// A bad value keeps its default, and goes to `complain`.
Options OptionsFromEnvironment(const std::function<void(const std::string&)>& complain);

// This process's rank under torchrun, mpirun or srun.
std::optional<int> RankFromEnvironment();
// How many ranks there are, by the launcher that gave that one.
std::optional<int> WorldSizeFromEnvironment();

}  // namespace gemmrepro
