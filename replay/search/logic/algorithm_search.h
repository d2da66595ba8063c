// Finds which of a call's algorithm configurations fail, and says so in one short rule.
//
// cuBLASLt can run one call in many ways. Each way is a configuration: a value for each knob, such
// as the algorithm's id, the tile and split-K. A trial runs one configuration. There can be far too
// many to try them all, and a trial that faults is slow. So the search guesses a rule from a few
// trials, such as "algorithm 66 with split-K 9 or 10", and spends its time trying to refute it.
//
// It first tries the configuration that really ran, and one configuration of each id. Then, until
// its time or its work runs out, it runs a batch from one of five queues and revises the rule:
//
//  - The inside queue holds configurations that the rule matches. A pass shows that it is too wide.
//  - The outside queue holds those that miss it by one knob. A failure shows that it is too narrow.
//  - The survey covers every value of every knob, to find failures that are far from the rule.
//  - The neighbours differ least from a failing one. The nearest that passes is the workaround.
//  - The slow queue takes over the others' trials of slow ids, so that those do not hold them up.
//
// The queues share the time equally. A change of rule empties the three that were planned for it.
// An exhaustive search needs no queues: it runs everything, and learns the rule afterwards.
//
// A failure is flaky once some configuration has both failed and passed. One failure still counts
// as proof then, but one pass does not. The search measures how often a failure recurs, and repeats
// each pass that matters until luck is an unlikely reason for it.
//
// The parts, in a good order for reading:
//
//   rule.h               says what a rule is.
//   planner.h            chooses the configurations for the queues.
//   trial_history.h      runs trials, and remembers their results and their times.
//   learn.h              finds a short rule that fits given examples.
//   theory.h             chooses those examples, so that the rule fits every trial.
//   algorithm_search.cc  holds the queues and the loop.
//
// None of them knows of CUDA or of workers. They see only the callbacks of AlgorithmProblem.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/call/attributes.h"
#include "replay/search/logic/rule.h"

namespace gemmrepro {

// What a trial showed.
enum class Label : uint8_t {
  kPass,
  kFail,     // The failure being chased.
  kOther,    // Fails in another way.
  kRefused,  // Not accepted, or not judged.
  kNotRun,   // Stopped first. Ends the search.
};

// The answer to one trial.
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
