// `corpus --add`: a bundle, with what it does here as its expectation.
#include <algorithm>
#include <filesystem>

#include "core/base/error.h"
#include "core/cuda/cublas.h"
#include "proto/write/container.h"
#include "proto/read/queries.h"
#include "replay/cli/console.h"
#include "replay/cli/corpus_command.h"
#include "replay/cli/input.h"
#include "replay/corpus/standing.h"
#include "replay/diagnose/verdict.h"
#include "replay/report/json.h"
#include "replay/search/replay.h"
#include "replay/lab/pool.h"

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
std::string ExceptedVersions(int version, const pb::Report& report) {
  const int recorded = report.manifest().events(report.event()).observed().cublas_version();
  const bool is_fix = !IsFailure(report.outcome()) && recorded > 0 && version > recorded;
  return (is_fix ? ">=" : "") + VersionText(version);
}

// The first entry for an architecture names no version, so that an upgrade shows as fixed or as a
// known failure. A later one is an exception for this version.
std::string ObservedEntry(const Expectations& known, const Platform& platform,
                          const pb::Report& report) {
  const pb::Outcome& outcome = report.outcome();
  const std::optional<Expectation> expected = known.On(platform);
  if (expected && expected->IsMetBy(report)) return "";
  const bool is_first = !expected;
  const pb::Cause cause = report.verdict().cause();
  const bool anywhere =
      known.entries.empty() && (!IsFailure(outcome) || cause == pb::CAUSE_INVALID_ARGUMENTS ||
                                cause == pb::CAUSE_OUT_OF_BOUNDS);
  return EntryText(
      "Seen on " + PlatformText(platform),
      anywhere ? "" : Format("{}.{}", platform.capability / 10, platform.capability % 10),
      is_first ? "" : ExceptedVersions(platform.cublas_version, report), outcome,
      IsFailure(outcome) && report.manifest().events_size() > 1 ? std::optional(report.event() + 1)
                                                                : std::nullopt);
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

  pb::Report report = ReportOn("corpus", path, bundle.manifest());
  const Expectations known = folder.ExpectationsOf(name);
  std::string text = ReadExpectationsText(folder.ExpectationsPath(name));
  if (text.empty()) text = HeadingText(arguments.origin, report);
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
    Replay(pool, bundle, 1, report);
    if (!pool.Hello().no_gpu().empty() || report.exit_code() == kExitUndecided) {
      Warn(Format(
          "nothing was added, because the call cannot be decided here: {}. State its result with "
          "--expect",
          pool.Hello().no_gpu().empty() ? report.outcome().reason() : pool.Hello().no_gpu()));
      return kExitUndecided;
    }
    if (!IsFailure(report.outcome()) && FailedWhenRecorded(bundle.manifest(), report.event()))
      Warn("the call failed where it was recorded, but passes here, and so is expected to pass");
    entry = ObservedEntry(known, PlatformOf(pool.Hello()), report);
  }
  ParseExpectations(text + entry);
  fs::create_directories(fs::absolute(path).parent_path());
  if (!is_there) bundle.SaveWith(bundle.manifest(), path);
  WriteWholeFile(folder.ExpectationsPath(name), text + entry);

  report.set_exit_code(kExitPassed);
  report.set_output(Printable(path));
  if (arguments.json) return PrintReport(report, true);
  Document document{
      .headline = entry.empty() ? Format("{} is as expected already.", path)
                                : Format("{} {}, and this is in {}:", is_there ? "Kept" : "Added",
                                         path, folder.ExpectationsPath(name)),
      .next_command = "gemmrepro corpus " + PathWord(arguments.paths[0])};
  if (!entry.empty()) document.sections.push_back({"Expectation"});
  for (const std::string_view line : Split(Trim(entry), '\n'))
    document.sections.back().facts.emplace_back("$", line);
  PrintCorpusDocument(arguments, document);
  return kExitPassed;
}

}  // namespace gemmrepro
