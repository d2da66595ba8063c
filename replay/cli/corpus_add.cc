// `corpus --add`: bundles, each with what it does here as its expectation.
#include <algorithm>
#include <filesystem>

#include "core/base/error.h"
#include "core/call/versions.h"
#include "proto/read/queries.h"
#include "proto/write/container.h"
#include "replay/cli/console.h"
#include "replay/cli/corpus_command.h"
#include "replay/cli/sources.h"
#include "replay/corpus/standing.h"
#include "replay/diagnose/verdict.h"
#include "replay/lab/pool.h"
#include "replay/report/exit_status.h"
#include "replay/report/json.h"
#include "replay/report/reports.h"
#include "replay/search/follow_up.h"
#include "replay/search/replay.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

std::string NameOf(const CorpusArguments& arguments, const Bundle& bundle) {
  std::string name = arguments.name;
  if (name.empty() && bundle.name().starts_with("stdin") && arguments.add[0] == "-")
    throw Error("a bundle from stdin needs --name");
  if (name.empty()) {
    // A part of an archive or a text is called "FILE, PART".
    const std::string file = fs::path(bundle.name()).filename();
    const size_t comma = fs::exists(bundle.name()) ? std::string::npos : file.rfind(", ");
    name = fs::path(file).stem();
    if (comma != std::string::npos) {
      name = Format("{}-{}", fs::path(file.substr(0, comma)).stem().native(),
                    fs::path(file.substr(comma + 2)).stem().native());
      std::ranges::replace(name, ' ', '-');
    }
  }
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

bool IsAnotherBundle(const std::string& path, const Bundle& bundle) {
  return fs::exists(path) &&
         Bundle::Open(path).manifest().SerializeAsString() != bundle.manifest().SerializeAsString();
}

// Files of several folders may have the same name.
std::string FreeNameOf(const CorpusArguments& arguments, const Bundle& bundle) {
  const CorpusFolder folder(arguments.paths[0]);
  const std::string own = NameOf(arguments, bundle);
  std::string name = own;
  for (int number = 2; IsAnotherBundle(folder.BundlePath(name), bundle); ++number)
    name = Format("{}-{}", own, number);
  return name;
}

struct Added {
  pb::Report report;
  Document document;
};

// Nothing if its result cannot be decided here.
std::optional<Added> AddOne(const CorpusArguments& arguments, const Bundle& bundle,
                            const std::string& name) {
  bundle.RequireSound();
  const CorpusFolder folder(arguments.paths[0]);
  const std::string path = folder.BundlePath(name);
  const bool is_there = fs::exists(path);
  if (IsAnotherBundle(path, bundle))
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
          "{}: nothing was added, because the call cannot be decided here: {}. State its result "
          "with --expect",
          bundle.name(), trials.lacks_gpu() ? pool.Hello().no_gpu() : trials.outcome->reason()));
      return std::nullopt;
    }
    CheckStoredOutput(bundle, trials);
    const Evidence evidence(bundle.manifest(), trials);
    if (Passed(*trials.outcome) && evidence.FailedInProgram())
      Warn(bundle.name() +
           ": the call failed where it was recorded, but passes here, and so is expected to pass");
    entry = ObservedEntry(known, PlatformOf(pool.Hello()), evidence);
  }
  ParseExpectations(text + entry);
  fs::create_directories(fs::absolute(path).parent_path());
  if (!is_there) bundle.SaveWith(bundle.manifest(), path);
  WriteWholeFile(folder.ExpectationsPath(name), text + entry);

  pb::Report report = ReportOn("corpus", path, bundle, trials);
  report.set_exit_code(kExitPassed);
  report.set_output(Printable(path));
  Document document{
      .headline = entry.empty() ? Format("{} is as expected already.", path)
                                : Format("{} {}, and this is in {}:", is_there ? "Kept" : "Added",
                                         path, folder.ExpectationsPath(name)),
      .mood = Mood::kGood,
      .next_command = "gemmrepro corpus " + PathWord(arguments.paths[0])};
  if (!entry.empty()) document.sections.push_back({"Expectation"});
  for (const std::string_view line : Split(Trim(entry), '\n'))
    document.sections.back().facts.emplace_back("$", line);
  return Added{std::move(report), std::move(document)};
}

int AddSeveral(const CorpusArguments& arguments, Sources& sources) {
  if (!arguments.name.empty())
    throw Error("--name is for one bundle; each of several keeps its own");
  pb::InboxReport inbox;
  inbox.set_command("corpus");
  Document all{.mood = Mood::kGood,
               .next_command = "gemmrepro corpus " + PathWord(arguments.paths[0])};
  sources.ForEach({.bundle = [&](const Bundle& bundle) {
    inbox.set_bundles(inbox.bundles() + 1);
    std::optional<Added> added = AddOne(arguments, bundle, FreeNameOf(arguments, bundle));
    if (!added) return;
    added->report.clear_manifest();
    *inbox.add_reports() = std::move(added->report);
    Section& section = all.sections.emplace_back("Bundle", added->document.headline);
    if (!added->document.sections.empty()) section.facts = added->document.sections[0].facts;
  }});
  sources.WarnOfGaps();
  if (inbox.bundles() == 0) throw Error("{}: there is no bundle to add", Enumerate(arguments.add));
  sources.AddGapsTo(inbox);
  if (inbox.reports_size() < inbox.bundles()) inbox.set_exit_code(kExitUndecided);
  if (sources.lost_some()) inbox.set_exit_code(kExitBadInput);
  all.mood = MoodOf(inbox.exit_code());
  all.headline = Format("{} of {} are in {}.", Digits(inbox.reports_size()),
                        Count(inbox.bundles(), "bundle"), arguments.paths[0]);
  if (arguments.json)
    Print(ToJson(inbox));
  else
    PrintCorpusDocument(arguments, all);
  return inbox.exit_code();
}

}  // namespace

int AddToCorpus(const CorpusArguments& arguments) {
  Sources sources(arguments.add);
  if (sources.only() == nullptr) return AddSeveral(arguments, sources);
  const Bundle bundle = sources.only()->TakeBundle();
  const std::optional<Added> added = AddOne(arguments, bundle, NameOf(arguments, bundle));
  if (!added) return kExitUndecided;
  if (arguments.json) return PrintReport(added->report, true);
  PrintCorpusDocument(arguments, added->document);
  return kExitPassed;
}

}  // namespace gemmrepro
