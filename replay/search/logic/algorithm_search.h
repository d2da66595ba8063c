// Finds which of a call's algorithm configurations fail, and says so in one short rule.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/call/attributes.h"
#include "replay/search/logic/rule.h"

namespace gemmrepro {

enum class Label : uint8_t {
  kPass,
  kFail,     // The failure being chased.
  kOther,    // Fails in another way.
  kRefused,  // Not accepted, or not judged.
  kNotRun,   // Stopped first. Ends the search.
};

struct Tried {
  Label label;
  double seconds;
};

struct AlgorithmProblem {
  std::vector<Config> space;  // Without duplicates.
  // The configuration that really ran. It may be missing from `space`, and it may pass.
  std::optional<Config> start;
  // One answer for each configuration, in order. A batch may hold one configuration several times.
  std::function<std::vector<Tried>(std::span<const Config>)> run;
  // The budget is spent at or below 0. The start and one configuration of each id run even then.
  std::function<double()> seconds_left;
  std::function<bool()> interrupted;
  // Runs all of `space` in its order, then the start if it is not there, whatever the budget.
  bool exhaustive = false;
};

struct TriedConfig {
  Config config{};
  Label label = Label::kNotRun;  // kFail if any run was; else kOther if any was; else kPass if any.
  int runs = 0;
  int failures = 0;  // Runs that gave kFail.
};

struct AlgorithmResult {
  std::vector<TriedConfig> tried;  // In the order of their first runs. Never kNotRun.
  // Matches every kFail in `tried` and no kPass. Absent when no short rule does.
  std::optional<Rule> rule;
  // Configurations first tried after the rule was formed, all of which did as it predicted, and how
  // many of those failed. An exhaustive search leaves none to try.
  int64_t survived = 0;
  int64_t survived_failing = 0;
  // Whether the search ran all that it wanted to, rather than being cut short.
  bool finished = false;
  // Set when one configuration both failed and passed: how often one that has failed fails again.
  std::optional<double> failure_rate;
  // The start if it failed, else the first configuration that did.
  std::optional<Config> anchor;
  // The passing configuration nearest to `anchor`: fewest knobs changed, then the smallest change.
  // Turning split-K on or off counts as one change together with its reduction.
  std::optional<Config> nearest_passing;
};

// Deterministic: the same answers from the callbacks give the same trials and result.
AlgorithmResult SearchAlgorithms(const AlgorithmProblem& problem);

}  // namespace gemmrepro
