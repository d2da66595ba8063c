// The options of `hunt`. Only main.cc compiles this.
#pragma once

#include "replay/cli/hunt_command.h"
#include "replay/cli/option_helpers.h"
#include "replay/protocol/survey.h"

namespace gemmrepro {

inline void AddOptionsOfHuntedCalls(CLI::App& command, HuntArguments& hunt) {
  constexpr double kSecondsInAYear = 365 * 86400;
  CLI::Option* recording =
      AddValue(command, "recording", hunt.recording, "DIR",
               "Sweep the sizes of these recorded calls, in place of random ones");
  AddValue(
      command, "--vary", hunt.vary, "SIZE",
      "The size to sweep: a value that it had, or m, n, k or batch (default: those that varied)")
      ->needs(recording);
  AddValue(command, "--range", hunt.range, "FIRST-LAST[:STEP]",
           "Its values (default: from 1 to the power of two above the largest recorded)")
      ->needs(recording);
  AddSeconds(command, "--seconds", hunt.seconds,
             "How long to search (default: 120, or until a sweep or --calls is done)",
             kSecondsInAYear);
  AddValue(command, "--seed", hunt.seed, "N", "Of the random calls (default: a new one)")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
  AddValue(command, "--calls", hunt.calls, "N", "Stop after this many random calls")
      ->check(CLI::Range(int64_t{1}, int64_t{1} << 48).description(""))
      ->excludes(recording);
  AddValue(command, "--max-size", hunt.max_size, "N", "The largest m, n or k (default: 200000)")
      ->check(CLI::Range(16, 1 << 24).description(""))
      ->excludes(recording);
  command
      .add_flag("--all-algorithms", hunt.all_algorithms,
                "Also run a sample of the algorithms that the heuristic does not offer")
      ->excludes(recording);
}

inline void AddHuntOptions(CLI::App& command, HuntArguments& hunt) {
  AddOptionsOfHuntedCalls(command, hunt);
  AddValue(command, kOutputNames, hunt.output, "DIR", "Where bundles go (default: gemmrepro-hunt)");
  command.add_flag("--resume", hunt.resume, "Go on with the hunt there, if there is one");
  AddJson(command, hunt.json);
  AddValue(command, "--junit", hunt.junit, "FILE", "Also write the results as JUnit XML");
  AddValue(command, "--html", hunt.html, "FILE",
           "Also write them as one web page, with a sweep's map");
  AddValue(command, "--budget", hunt.budget, "SECONDS",
           "For minimizing each kind, and again for bisecting it (default: 8, and 0 after a sweep)")
      ->check(CLI::Range(0.0, 86400.0).description(""));
  AddValue(command, "--cublas", hunt.cublas, "DIR", kCublasHelp);
  AddValue(command, "--device", hunt.devices, "N", "A GPU to run on (default: all)")
      ->check(CLI::Range(0, 1023).description(""));
  AddValue(command, "--jobs", hunt.jobs, "N",
           "Calls at once on each GPU (default: one for each core, up to 16)")
      ->check(CLI::Range(1, kMostSurveyLanes).description(""));
  AddSeconds(command, "--timeout", hunt.timeout, kTimeoutHelp);
  command.add_flag("--past-hangs", hunt.past_hangs,
                   "Go on after a hang, and hang the GPU again to find its trigger");
  CLI::Option* shard = AddValue(command, "--shard", hunt.shard, "I/N", kShardHelp);
  command.add_flag("--merge", hunt.merge, "Run nothing: report on the shards in that folder")
      ->excludes(shard, "recording", "--resume");
}

}  // namespace gemmrepro
