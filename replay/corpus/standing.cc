#include "replay/corpus/standing.h"

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/call/versions.h"
#include "core/case/lt_matmul.h"
#include "core/rules/architecture.h"
#include "proto/read/convert.h"
#include "replay/diagnose/verdict.h"
#include "replay/report/json.h"
#include "replay/report/phrases.h"
#include "replay/report/reports.h"
#include "replay/search/replay.h"

namespace gemmrepro {
namespace {

struct Ruling {
  pb::Standing standing;
  std::string reason;
};

std::string ExpectedText(const Expectation& expected) {
  std::string text = EnumWord(pb::Result_descriptor(), expected.result);
  if (expected.status) text += " with " + StatusName(*expected.status);
  return expected.call ? Format("{} in call {}", text, *expected.call) : text;
}

std::optional<Config> FailingAlgorithm(const Expectation& expected, const Bundle& bundle,
                                       int event) {
  if (expected.algorithm) return expected.algorithm;
  const pb::Outcome& bisected = bundle.manifest().findings().baseline();
  if (expected.IsMetBy(bisected) && bisected.has_algorithm())
    return ToAlgorithm(bisected.algorithm()).config;
  const Algorithm& named = bundle.calls().steps[event].call.algorithm;
  return named.present ? std::optional(named.config) : std::nullopt;
}

// A failure that is gone may only be hiding behind the heuristic's choice.
Ruling FixedOrAvoided(Lab& lab, const Bundle& bundle, const Expectation& expected,
                      const TrialResults& trials) {
  const int event = trials.EventIn(bundle.manifest());
  const std::string passes = Format("{} passes", CallText(bundle.manifest().events(event).call()));
  Ruling fixed{pb::STANDING_FIXED, Format("{}; expected {}", passes, ExpectedText(expected))};
  const std::optional<Config> failing = FailingAlgorithm(expected, bundle, event);
  Experiment experiment(lab, SpecimenOf(bundle, event));
  const std::optional<Case> lt = AsLtMatmul(experiment.subject());
  const pb::Outcome& ran = *trials.outcome;
  if (!failing || !lt || (ran.has_algorithm() && ToAlgorithm(ran.algorithm()).config == *failing))
    return fixed;
  const pb::Outcome pinned = experiment.Baseline(*lt, failing);
  if (Passed(pinned)) return fixed;
  const std::string that = AlgorithmText(ToMessage(*failing));
  if (Failed(pinned))
    return {pb::STANDING_AVOIDED, Format("{} with another algorithm, and still {} with {}", passes,
                                         OutcomeText(pinned), that)};
  return {
      pb::STANDING_AVOIDED,
      Format("{} with another algorithm; the one that failed does not run here: {}", passes, that)};
}

Ruling RulingOn(Lab& lab, const Bundle& bundle, const Expectation& expected,
                const TrialResults& trials) {
  const pb::Outcome& outcome = *trials.outcome;
  const int event = trials.EventIn(bundle.manifest());
  if (Passed(outcome) && expected.IsMetBy(outcome))
    return {pb::STANDING_PASSED,
            Join({outcome.substitutions().begin(), outcome.substitutions().end()}, "; ")};
  if (Passed(outcome)) return FixedOrAvoided(lab, bundle, expected, trials);
  const std::string does =
      Format("{} {}", CallText(bundle.manifest().events(event).call()), OutcomeText(outcome));
  // A GPU on which cuBLAS does not start says nothing of any bundle, and must not look green.
  const bool no_handle = outcome.result() == pb::RESULT_IMPOSSIBLE && outcome.status() != 0;
  if (!Failed(outcome))
    return {no_handle ? pb::STANDING_ERROR : pb::STANDING_SKIPPED,
            Format("{}: {}", does, outcome.reason())};
  if (expected.IsMetBy(outcome, event)) return {pb::STANDING_KNOWN_FAILURE, does};
  return {pb::STANDING_REGRESSED, Format("{}; expected {}", does, ExpectedText(expected))};
}

void AddDetails(const Bundle& bundle, const TrialResults& trials, pb::Case& result) {
  const pb::Report report = ReportOn("corpus", bundle.name(), bundle, trials);
  *result.mutable_call() = report.call();
  result.mutable_call()->clear_buffers();
  *result.mutable_verdict() = report.verdict();
  if (trials.outcome) *result.mutable_outcome() = Abridged(*trials.outcome);
}

// Opens a bundle and has `judge` rule on it. The judge leaves any trials in its last argument.
template <class Judge>
pb::Case ResultFor(const CorpusFolder& folder, const std::string& name, const Judge& judge) {
  const double start = Now();
  std::optional<Bundle> bundle;
  TrialResults trials;
  Ruling ruling;
  try {
    bundle = folder.Open(name);
    ruling = judge(*bundle, folder.ExpectationsOf(name), trials);
  } catch (const std::exception& error) {
    ruling = {pb::STANDING_ERROR, error.what()};
  }
  pb::Case result;
  result.set_name(Printable(name));
  result.set_file(Printable(folder.BundlePath(name)));
  result.set_result(ruling.standing);
  result.set_reason(Printable(ruling.reason));
  result.set_seconds(Now() - start);
  if (bundle && ruling.standing != pb::STANDING_PASSED) AddDetails(*bundle, trials, result);
  return result;
}

}  // namespace

Platform PlatformOf(const pb::Hello& hello) {
  const pb::Gpu& gpu = GpuOf(hello.environment(), 0);
  return {gpu.name(), gpu.compute_capability(), hello.cublas_version()};
}

std::string PlatformText(const Platform& platform) {
  return Format("{} ({}) with cuBLAS {}", platform.gpu, CapabilityText(platform.capability),
                VersionText(platform.cublas_version));
}

pb::Case ReplayCase(const CorpusFolder& folder, const std::string& name, const pb::Hello& hello,
                    const std::function<Lab&(const Bundle&)>& lab_for) {
  const Platform platform = PlatformOf(hello);
  pb::Case result =
      ResultFor(folder, name,
                [&](const Bundle& bundle, const Expectations& all, TrialResults& trials) -> Ruling {
                  if (!hello.no_gpu().empty()) return {pb::STANDING_SKIPPED, hello.no_gpu()};
                  const std::optional<Expectation> entry = all.On(platform);
                  const Expectation expected = entry.value_or(Expectation());
                  if (!expected.skip.empty()) return {pb::STANDING_SKIPPED, expected.skip};
                  Lab& lab = lab_for(bundle);
                  if (!lab.Hello().no_gpu().empty()) throw Error("{}", lab.Hello().no_gpu());
                  trials = Replay(lab, bundle);
                  Ruling ruling = RulingOn(lab, bundle, expected, trials);
                  if (ruling.standing == pb::STANDING_REGRESSED && !all.entries.empty() && !entry)
                    ruling.reason += ", as none of its expectations applies here";
                  return ruling;
                });
  result.set_gpu(platform.gpu);
  return result;
}

pb::Case CheckCase(const CorpusFolder& folder, const std::string& name) {
  return ResultFor(
      folder, name,
      [](const Bundle& bundle, const Expectations& all, TrialResults& trials) -> Ruling {
        bundle.RequireSound();
        const pb::Source source = bundle.manifest().source();
        const pb::Cause cause = Diagnose(Evidence(bundle.manifest(), trials)).cause;
        if (all.source.value_or(source) != source) {
          return {pb::STANDING_REGRESSED,
                  Format("its source is {}; expected {}", EnumWord(pb::Source_descriptor(), source),
                         EnumWord(pb::Source_descriptor(), *all.source))};
        }
        if (all.cause.value_or(cause) == cause) return {pb::STANDING_PASSED, ""};
        return {pb::STANDING_REGRESSED,
                Format("its verdict is {}; expected {}", CauseName(cause), CauseName(*all.cause))};
      });
}

}  // namespace gemmrepro
