// `corpus --add`: a bundle, with what it does here as its expectation.
#include <algorithm>
#include <filesystem>

#include "core/base/error.h"
#include "core/call/versions.h"
#include "proto/read/queries.h"
#include "proto/write/container.h"
#include "replay/cli/console.h"
#include "replay/cli/corpus_command.h"
#include "replay/cli/input.h"
#include "replay/corpus/standing.h"
#include "replay/diagnose/verdict.h"
#include "replay/lab/pool.h"
#include "replay/report/exit_status.h"
#include "replay/report/json.h"
#include "replay/report/reports.h"
#include "replay/search/replay.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

std::string NameOf(const CorpusArguments& arguments) {
  std::string name = arguments.name;
  if (name.empty() && arguments.add != "-") name = fs::path(arguments.add).stem();
  if (name.empty()) throw Error("a bundle from stdin needs --name");
  if (name.ends_with(kExtension)) name.resize(name.size() - kExtension.size());
  // A run would pass over a hidden file, and take an extension inside a name for a slip.
  if (name.starts_with('/') || Contains("/" + name + ".", "/.") ||
      Contains(name + ".", Format("{}.", kExtension)))
    throw Error("\"{}\" cannot be a name in the corpus; give another with --name", name);
  return name;
}

// A call that passes on a later cuBLAS than it was recorded with is to pass from there on.
std::string ExceptedVersions(int version, const Evidence& evidence) {
  const int recorded = evidence.observed.cublas_version();
  const bool is_fix = !Failed(*evidence.trials.outcome) && recorded > 0 && version > recorded;
  return (is_fix ? ">=" : "") + VersionText(version);
}

// The first entry for an architecture names no version, so that an upgrade shows as fixed or as a
// known failure. A later one is an exception for this version.
std::string ObservedEntry(const Expectations& known, const Platform& platform,
                          const Evidence& evidence) {
  const pb::Outcome& outcome = *evidence.trials.outcome;
  const std::optional<Expectation> expected = known.On(platform);
  if (expected && expected->IsMetBy(outcome, evidence.event)) return "";
  const bool is_callers_mistake =
      IsOneOf(Diagnose(evidence).cause, pb::CAUSE_INVALID_ARGUMENTS, pb::CAUSE_OUT_OF_BOUNDS);
  const bool holds_anywhere = known.entries.empty() && (!Failed(outcome) || is_callers_mistake);
  const bool names_a_call = Failed(outcome) && evidence.manifest.events_size() > 1;
  return EntryText(
      "Seen on " + PlatformText(platform),
      holds_anywhere ? "" : Format("{}.{}", platform.capability / 10, platform.capability % 10),
      expected ? ExceptedVersions(platform.cublas_version, evidence) : "", outcome,
      names_a_call ? std::optional(evidence.event + 1) : std::nullopt);
}

}  // namespace

int AddToCorpus(const CorpusArguments& arguments) {
  const Bundle bundle = OpenInput(arguments.add);
  bundle.RequireSound();
  const CorpusFolder folder(arguments.paths[0]);
  const std::string name = NameOf(arguments);
  const std::string path = folder.BundlePath(name);
  const bool is_there = fs::exists(path);
  if (is_there &&
      Bundle::Open(path).manifest().SerializeAsString() != bundle.manifest().SerializeAsString())
    throw Error("{} is another bundle; give this one a --name", path);

  TrialResults trials;
  const Expectations known = folder.ExpectationsOf(name);
  std::string text = ReadExpectationsText(folder.ExpectationsPath(name));
  if (text.empty()) {
    const Verdict verdict = Diagnose(Evidence(bundle.manifest(), trials));
    text = HeadingText(arguments.origin, bundle.manifest().source(), verdict.cause);
  }
  if (!text.ends_with('\n')) text += '\n';
  std::string entry;
  if (!arguments.expect.empty()) {
    pb::Outcome stated;
    stated.set_result(ParseExpectedResult(arguments.expect));
    entry = EntryText("", "", "", stated);
  } else {
    PoolOptions options{.cublas = arguments.cublas,
                        .device = arguments.devices.empty() ? 0 : arguments.devices[0],
                        .recorded = bundle.manifest().environment()};
    if (arguments.timeout > 0) options.timeout_seconds = arguments.timeout;
    Pool pool(options);
    trials = Replay(pool, bundle);
    if (trials.lacks_gpu() || !IsDecided(*trials.outcome)) {
      Warn(Format(
          "nothing was added, because the call cannot be decided here: {}. State its result with "
          "--expect",
          trials.lacks_gpu() ? pool.Hello().no_gpu() : trials.outcome->reason()));
      return kExitUndecided;
    }
    const Evidence evidence(bundle.manifest(), trials);
    if (Passed(*trials.outcome) && evidence.FailedWhenRecorded())
      Warn("the call failed where it was recorded, but passes here, and so is expected to pass");
    entry = ObservedEntry(known, PlatformOf(pool.Hello()), evidence);
  }
  ParseExpectations(text + entry);
  fs::create_directories(fs::absolute(path).parent_path());
  if (!is_there) bundle.SaveWith(bundle.manifest(), path);
  WriteWholeFile(folder.ExpectationsPath(name), text + entry);

  pb::Report report = ReportOn("corpus", path, bundle, trials);
  report.set_exit_code(kExitPassed);
  report.set_output(Printable(path));
  if (arguments.json) return PrintReport(report, true);
  Document document{
      .headline = entry.empty() ? Format("{} is as expected already.", path)
                                : Format("{} {}, and this is in {}:", is_there ? "Kept" : "Added",
                                         path, folder.ExpectationsPath(name)),
      .mood = Mood::kGood,
      .next_command = "gemmrepro corpus " + PathWord(arguments.paths[0])};
  if (!entry.empty()) document.sections.push_back({"Expectation"});
  for (const std::string_view line : Split(Trim(entry), '\n'))
    document.sections.back().facts.emplace_back("$", line);
  PrintCorpusDocument(arguments, document);
  return kExitPassed;
}

}  // namespace gemmrepro
