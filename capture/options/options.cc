#include "capture/options/options.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "core/base/error.h"

namespace gemmrepro {
namespace {

template <bool Options::* kSwitch>
void SetSwitch(Options& options, std::string_view value) {
  const bool on = value == "1" || value == "true" || value == "yes" || value == "on";
  if (!on && !value.empty() && value != "0" && value != "false" && value != "no" && value != "off")
    throw Error("\"{}\" is neither 1 nor 0", Printable(value));
  options.*kSwitch = on;
}

template <int64_t Options::* kSize>
void SetSize(Options& options, std::string_view value) {
  const std::optional<int64_t> bytes = ParseBytes(value);
  if (!bytes) throw Error("\"{}\" is no size, such as 4096, 64M or 2G", Printable(value));
  options.*kSize = Saturate(*bytes);
}

void SetOut(Options& options, std::string_view value) {
  if (value.empty()) throw Error("the folder's name is empty");
  options.out = value;
}

void SetMatch(Options& options, std::string_view value) { options.match = Match(value); }

void SetRules(Options& options, std::string_view value) {
  options.rules =
      value.empty() ? nullptr : std::make_shared<GuardRules>(ReadGuardRules(std::string(value)));
  options.rules_path = value.empty() ? "" : std::filesystem::absolute(value);
}

void SetCache(Options& options, std::string_view value) {
  options.cache = value.empty() ? "" : std::filesystem::absolute(value);
}

void SetMaxBundles(Options& options, std::string_view value) {
  const std::optional<int64_t> count = ParseInteger(value);
  if (!count || *count < 1) throw Error("\"{}\" is no count above 0", Printable(value));
  options.max_bundles = count;
}

void SetVerifyBudget(Options& options, std::string_view value) {
  const std::string_view digits = value.ends_with('%') ? value.substr(0, value.size() - 1) : value;
  double percent = -1;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), percent).ptr;
  const bool in_range = percent >= 0 && percent <= 100;
  if (end != digits.data() + digits.size() || !in_range)
    throw Error("\"{}\" is no percentage from 0 to 100", Printable(value));
  options.verify_budget = percent / 100;
}

constexpr auto kOptions = std::to_array<OptionInfo>({
    {"out", "DIR", "Where bundles go (default: gemmrepro-out)", SetOut},
    {"all", "", "Write a bundle for each distinct call, failing or not", SetSwitch<&Options::all>},
    {"match", "FILTER",
     "Write a bundle for each distinct call that fits, and let only those calls pay for the next "
     "six options: 'GemmEx,type=f16,k>=4096', '32x32x64', 'seq=100-200'",
     SetMatch},
    {"sync", "", "Wait for the GPU around each call, so that the blame for a fault is exact",
     SetSwitch<&Options::sync>},
    {"operands", "", "Store inputs and outputs in the bundle; implies --sync",
     SetSwitch<&Options::operands>},
    {"nan", "", "Catch the GEMMs at which NaN or Inf begins, and tell which of them lasted",
     SetSwitch<&Options::nan>},
    {"verify", "",
     "Test each distinct call with exact data, and check a sample of the real results",
     SetSwitch<&Options::verify>},
    {"guard", "",
     "Test each distinct call before it runs, and run one that fails with an algorithm that passes",
     SetSwitch<&Options::guard>},
    {"trace", "", "Keep each GEMM's line, kernel and fingerprints, for `diff` to compare two runs",
     SetSwitch<&Options::trace>},
    {"rules", "FILE", "Algorithms to avoid, as `bisect --rules` writes them; implies --guard",
     SetRules},
    {"verify-budget", "PERCENT",
     "The share of time spent on real results; 100 checks every call (default: 0.5)",
     SetVerifyBudget},
    {"check-memory", "SIZE", "The most memory that tests and checks take on each GPU (default: 1G)",
     SetSize<&Options::check_memory>},
    {"cache", "DIR",
     "Where the calls that passed their test are kept (default: ~/.cache/gemmrepro)", SetCache},
    {"no-cache", "", "Test every distinct call anew, and keep nothing",
     SetSwitch<&Options::no_cache>},
    {"no-timeline", "", "Leave the driver's calls unhooked, and Python's frames unread",
     SetSwitch<&Options::no_timeline>},
    {"operand-budget", "SIZE", "The most pinned host memory for operands (default: 1G)",
     SetSize<&Options::operand_budget>},
    {"max-bundles", "N",
     "The most bundles in one run, which then has no packs (default: 1000 failures, 1000 selected "
     "calls, and a million more in packs)",
     SetMaxBundles},
    {"max-bytes", "SIZE", "The most bytes of bundles in one run, and of each trace (default: 8G)",
     SetSize<&Options::max_bytes>},
});

struct RankVariables {
  const char* rank;
  const char* size;
};

constexpr auto kRankVariables = std::to_array<RankVariables>({
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
});

std::optional<int> CountInVariable(const char* name) {
  const char* value = std::getenv(name);
  const std::optional<int64_t> count = value != nullptr ? ParseInteger(value) : std::nullopt;
  return count && *count >= 0 && *count <= INT32_MAX ? std::optional<int>(count) : std::nullopt;
}

const RankVariables* LauncherThatGaveRank() {
  const auto* found = std::ranges::find_if(
      kRankVariables, [](const RankVariables& x) { return CountInVariable(x.rank).has_value(); });
  return found != kRankVariables.end() ? found : nullptr;
}

}  // namespace

std::string OptionInfo::variable() const {
  std::string result = "GEMMREPRO_";
  for (const char letter : name)
    result += letter == '-' ? '_' : static_cast<char>(letter - 'a' + 'A');
  return result;
}

std::span<const OptionInfo> OptionTable() { return kOptions; }

void SetOption(Options& options, std::string_view name, std::string_view value) {
  const auto* option = std::ranges::find(kOptions, name, &OptionInfo::name);
  if (option == kOptions.end()) throw Error("there is no option \"{}\"", Printable(name));
  try {
    option->set(options, value);
  } catch (const Error& error) {
    throw Error("--{} ({}): {}", name, option->variable(), error.what());
  }
}

Options OptionsFromEnvironment(const std::function<void(const std::string&)>& complain) {
  Options options;
  for (const OptionInfo& option : kOptions) {
    const char* value = std::getenv(option.variable().c_str());
    try {
      if (value != nullptr && *value != '\0') SetOption(options, option.name, value);
    } catch (const Error& error) {
      complain(error.what());
    }
  }
  const char* culprit = std::getenv(kCulpritVariable);
  options.waits_for_each_launch = culprit != nullptr && std::string_view(culprit) == "1";
  return options;
}

std::optional<int> RankFromEnvironment() {
  const RankVariables* launcher = LauncherThatGaveRank();
  return launcher != nullptr ? CountInVariable(launcher->rank) : std::nullopt;
}

std::optional<int> WorldSizeFromEnvironment() {
  const RankVariables* launcher = LauncherThatGaveRank();
  return launcher != nullptr ? CountInVariable(launcher->size) : std::nullopt;
}

}  // namespace gemmrepro
