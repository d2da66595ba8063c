// The commands that run a bundle: replay, bisect and minimize.
#include <algorithm>
#include <filesystem>
#include <thread>

#include "core/base/error.h"
#include "replay/cli/bundle_folder.h"
#include "replay/cli/commands.h"
#include "replay/cli/console.h"
#include "replay/cli/cublas_choice.h"
#include "replay/cli/input.h"
#include "replay/cli/outputs.h"
#include "replay/cli/rules_file.h"
#include "replay/cli/sources.h"
#include "replay/diagnose/verdict.h"
#include "replay/dump/culprit.h"
#include "replay/lab/libraries.h"
#include "replay/lab/pool.h"
#include "replay/report/exit_status.h"
#include "replay/report/html.h"
#include "replay/report/inbox_report.h"
#include "replay/report/json.h"
#include "replay/report/reports.h"
#include "replay/report/search_words.h"
#include "replay/search/follow_up.h"
#include "replay/search/minimized_bundle.h"
#include "replay/search/precision.h"
#include "replay/search/replay.h"
#include "replay/search/sequence_search.h"

namespace gemmrepro {
namespace {

constexpr double kMinimizeBudgetSeconds = 15;
// A search meets many hangs if it meets one, so it waits less than a replay does.
constexpr double kBisectTimeoutSeconds = 10;

PoolOptions WithSpares(PoolOptions options) {
  options.spares = static_cast<int>(std::clamp(std::thread::hardware_concurrency() / 2, 1U, 3U));
  return options;
}

// A core dump ends the worker before it can answer, so the fault is made once more for its sake.
std::string FaultingKernel(const BundleArguments& arguments, const Bundle& bundle, int event) {
  const DumpFolder dumps;
  PoolOptions options = PoolOptionsOf(arguments, bundle);
  options.variables = dumps.Variables();
  Pool pool(options);
  Experiment(pool, SpecimenOf(bundle, event)).Baseline();
  const std::vector<Culprit> culprits = dumps.Culprits();
  return culprits.empty() ? "" : culprits[0].kernel;
}

std::filesystem::path PlaceOf(const std::string& path) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
}

// A search is about one call. Of a bundle with several, a replay finds the one that fails.
TrialResults ChooseCall(Pool& pool, const Bundle& bundle) {
  bundle.RequireWhole();
  TrialResults trials{.machine = pool.Hello()};
  if (!trials.lacks_gpu() && bundle.calls().steps.size() == 1 && bundle.calls().sequence.empty())
    return trials;
  trials = Replay(pool, bundle);
  RepeatSuspects(pool, bundle, trials);
  return trials;
}

// A copy, so that the folder of a cuBLAS stays out of the page that is shared.
pb::Report OnThisMachine(const BundleArguments& arguments, pb::Report report) {
  std::string& next = *report.mutable_verdict()->mutable_next_command();
  next = OnSameMachine(next, arguments.cublas.empty() ? "" : arguments.cublas[0], arguments.device,
                       arguments.timeout);
  return report;
}

int PrintRun(const BundleArguments& arguments, pb::Report report) {
  return PrintReport(OnThisMachine(arguments, std::move(report)), arguments.json,
                     arguments.detail());
}

// With no GPU a search has decided nothing, whatever the bundle alone shows.
int PrintWithoutGpu(const BundleArguments& arguments, pb::Report report) {
  report.set_exit_code(kExitUndecided);
  return PrintRun(arguments, std::move(report));
}

BisectOptions BisectOptionsOf(const BundleArguments& arguments, const Bundle& bundle) {
  BisectOptions options{.budget_seconds = arguments.budget, .exhaustive = arguments.exhaustive};
  for (size_t i = 1; i < arguments.cublas.size(); ++i) {
    FindCublas(arguments.cublas[i]);  // A wrong folder is refused before the search starts.
    options.other_libraries.emplace_back(
        [&, i] { return std::make_unique<Pool>(PoolOptionsOf(arguments, bundle, i)); });
  }
  return options;
}

Bisected BisectWithProgress(Experiment& experiment, BisectOptions options) {
  ProgressBar bar;
  options.progress = [&](std::string_view phase, double done, double left) {
    bar.Show(phase, done, left);
  };
  return Bisect(experiment, options);
}

void SaveWithFindings(const Bundle& bundle, int event, const pb::Findings& findings,
                      const std::string& path) {
  pb::Manifest manifest = bundle.manifest();
  *manifest.mutable_findings() = findings;
  if (event != static_cast<int>(manifest.subject())) {
    manifest.clear_operands();
    manifest.clear_rival();
  }
  manifest.set_subject(event);
  bundle.SaveWith(manifest, path);
}

Minimized MinimizeWithProgress(Experiment& experiment, const Confirmation& seen, double budget) {
  if (budget <= 0)
    budget = KillsWorker(seen.outcome) ? 2 * kMinimizeBudgetSeconds : kMinimizeBudgetSeconds;
  ProgressBar bar;
  const double start = Now();
  experiment.on_progress = [&] {
    bar.Show("shrinking", (Now() - start) / budget, start + budget - Now());
  };
  Minimized minimized = Minimize(experiment, seen, budget);
  experiment.on_progress = nullptr;
  return minimized;
}

int MinimizeAsSequence(const BundleArguments& arguments, Pool& pool, const Bundle& bundle,
                       const pb::Outcome& seen) {
  CatchInterrupts();
  const Bundle small = MinimizeSequence(
      pool, bundle, seen, arguments.budget > 0 ? arguments.budget : 2 * kMinimizeBudgetSeconds);
  small.SaveWith(small.manifest(), arguments.output);
  const Bundle written = Bundle::Open(arguments.output);
  ForgetInterrupt();
  pool.Refresh();
  const TrialResults replayed = Replay(pool, written);
  if (!SameFailure(seen, *replayed.outcome))
    Warn(
        "the shorter sequence did not fail in the same way when it was replayed: that may be "
        "timing");
  pb::Report report = ReportOn("minimize", arguments.output, written, replayed);
  report.set_output(Printable(arguments.output));
  *report.mutable_original() = SubjectOf(bundle.manifest()).call();
  report.add_changes(Format("kept {} of the sequence's {}", written.manifest().sequence_size(),
                            Count(bundle.manifest().sequence_size(), "action")));
  return PrintRun(arguments, report);
}

// Replays all that a folder or a pack holds, and puts the call that matters most in its place.
void NarrowToOneCall(BundleFolder& folder, BundleArguments& arguments) {
  Pool first_look(WithSpares(PoolOptionsOf(arguments, folder.OpenSubject())));
  first_look.set_timeout(arguments.timeout > 0 ? arguments.timeout : kBisectTimeoutSeconds);
  folder.ReplayAll(first_look);
  const std::string subject = folder.OpenSubject().name();
  if (IsPackFile(arguments.file) && first_look.Hello().no_gpu().empty()) {
    Warn(Format("of the pack's {}, {} failed and {} could not be decided; this is {}",
                Count(folder.size(), "call"), Digits(folder.failures()), Digits(folder.undecided()),
                subject));
  }
  arguments.file = subject;
}

BundleArguments WithOneCallOfPack(BundleArguments arguments) {
  if (!IsPackFile(arguments.file)) return arguments;
  BundleFolder pack(arguments.file);
  NarrowToOneCall(pack, arguments);
  return arguments;
}

int BisectReleases(const BundleArguments& arguments, const Bundle& bundle) {
  PoolOptions options = WithSpares(PoolOptionsOf(arguments, bundle));
  if (arguments.timeout <= 0) options.timeout_seconds = kBisectTimeoutSeconds;
  std::optional<Pool> pool(options);
  const TrialResults trials = ChooseCall(*pool, bundle);
  pool.reset();
  pb::Report report = ReportOn("bisect", arguments.file, bundle, trials);
  // With a GPU and no cuBLAS, the wheels can still be tried.
  if (trials.lacks_gpu() && (trials.machine->device_count() == 0 || !arguments.fetch))
    return PrintWithoutGpu(arguments, report);
  if (trials.is_of_sequence() && bundle.manifest().has_rival())
    throw Error("{}: no call in it fails by itself, and --versions follows one call",
                arguments.file);
  AddVersions(arguments, options, SpecimenOf(bundle, trials.EventIn(bundle.manifest())), report);
  return PrintRun(arguments, report);
}

TrialResults ReplayAndFollowUp(const BundleArguments& arguments, const Bundle& bundle, Pool& pool) {
  TrialResults trials = Replay(pool, bundle, arguments.repeat);
  RepeatSuspects(pool, bundle, trials);
  const auto lab_without_tf32 = [&] {
    PoolOptions other = PoolOptionsOf(arguments, bundle);
    other.variables = {{"NVIDIA_TF32_OVERRIDE", "0"}};
    return std::make_unique<Pool>(other);
  };
  MeasurePrecision(pool, lab_without_tf32, bundle, trials);
  CheckStoredOutput(bundle, trials);
  ExamineFailure(pool, bundle, trials);
  if (trials.outcome->result() == pb::RESULT_DEVICE_FAULT && !trials.is_of_sequence())
    trials.outcome->set_kernel(
        FaultingKernel(arguments, bundle, trials.EventIn(bundle.manifest())));
  return trials;
}

PoolOptions OptionsForReplay(const BundleArguments& arguments, const Bundle& bundle) {
  const PoolOptions options = PoolOptionsOf(arguments, bundle);
  return arguments.repeat > 1 ? WithSpares(options) : options;
}

// A failure outweighs a file that could not be read, and that a call that could not be decided.
int ExitCodeOfAll(const pb::InboxReport& inbox, const Sources& sources) {
  const auto any = [&](int code) {
    return std::ranges::count(inbox.reports(), code, &pb::Report::exit_code) > 0;
  };
  if (any(kExitFailed)) return kExitFailed;
  if (sources.lost_some()) return kExitBadInput;
  return any(kExitUndecided) || sources.was_cut_short() ? kExitUndecided : kExitPassed;
}

int ReplaySeveral(const BundleArguments& arguments, Sources& sources) {
  pb::InboxReport inbox;
  inbox.set_command("replay");
  // The recorded environment sets up a worker, so the bundles of one run can share it.
  std::optional<Pool> pool;
  std::string environment;
  Document of_first;
  sources.ForEach({.bundle = [&](const Bundle& bundle) {
    const std::string recorded = bundle.manifest().environment().SerializeAsString();
    if (!pool || recorded != environment) pool.emplace(OptionsForReplay(arguments, bundle));
    environment = recorded;
    const TrialResults trials = ReplayAndFollowUp(arguments, bundle, *pool);
    pb::Report report = OnThisMachine(arguments, ReportOn("replay", bundle.name(), bundle, trials));
    if (report.exit_code() == kExitPassed && Evidence(bundle.manifest(), trials).FailedInProgram())
      inbox.add_pass_only_here(report.file());
    if (inbox.reports().empty()) of_first = DocumentOf(report, arguments.detail());
    report.clear_manifest();
    report.mutable_machine()->clear_environment();
    *inbox.add_reports() = std::move(report);
  }});
  if (inbox.reports().empty()) {
    sources.WarnOfGaps();
    throw Error("{}: no bundle could be replayed", Enumerate(arguments.files));
  }
  inbox.set_bundles(inbox.reports_size());
  sources.AddGapsTo(inbox);
  inbox.set_exit_code(ExitCodeOfAll(inbox, sources));
  if (arguments.json) {
    Print(ToJson(inbox));
  } else if (inbox.bundles() == 1) {
    PrintDocument(of_first);
    sources.WarnOfGaps();
  } else {
    PrintDocument(InboxDocument(inbox, arguments.detail()));
  }
  return inbox.exit_code();
}

}  // namespace

PoolOptions PoolOptionsOf(const BundleArguments& arguments, const Bundle& bundle, size_t library) {
  PoolOptions options{.cublas = arguments.cublas.empty() ? "" : arguments.cublas[library],
                      .device = arguments.device,
                      .recorded = bundle.manifest().environment()};
  if (arguments.timeout > 0) options.timeout_seconds = arguments.timeout;
  return options;
}

int RunReplay(const BundleArguments& given) {
  BundleArguments arguments = given;
  if (given.files.size() == 1) {
    arguments = WithOneCallOfPack(given);
    arguments.files = {arguments.file};
  }
  Sources sources(arguments.files);
  if (sources.only() == nullptr) return ReplaySeveral(arguments, sources);
  const Bundle bundle = sources.only()->TakeBundle();
  Pool pool(OptionsForReplay(arguments, bundle));
  const TrialResults trials = ReplayAndFollowUp(arguments, bundle, pool);
  return PrintRun(arguments, ReportOn("replay", arguments.file, bundle, trials));
}

int RunBisect(const BundleArguments& given) {
  BundleArguments arguments = given;
  std::optional<BundleFolder> folder;
  if (std::error_code ignored;
      std::filesystem::is_directory(given.file, ignored) || IsPackFile(given.file))
    NarrowToOneCall(folder.emplace(given.file), arguments);
  const Bundle bundle = OpenInput(arguments.file);
  if (arguments.versions) return BisectReleases(arguments, bundle);
  CheckOutput(arguments.file, arguments.output);
  CheckOutput(arguments.file, arguments.html);
  if (!arguments.html.empty() && !arguments.output.empty() &&
      PlaceOf(arguments.html) == PlaceOf(arguments.output))
    throw Error("{}: the bundle and the page need a file each", arguments.html);
  if (!arguments.rules.empty()) {
    CheckOutput(arguments.file, arguments.rules);
    CheckRulesFile(arguments.rules);
    for (const std::string& other : {arguments.output, arguments.html}) {
      if (!other.empty() && PlaceOf(other) == PlaceOf(arguments.rules))
        throw Error("{}: the rules need a file of their own", other);
    }
  }
  BisectOptions options = BisectOptionsOf(arguments, bundle);
  if (folder) options.companions = folder->Companions();
  Pool pool(WithSpares(PoolOptionsOf(arguments, bundle)));
  if (arguments.timeout <= 0) pool.set_timeout(kBisectTimeoutSeconds);
  TrialResults trials = ChooseCall(pool, bundle);
  if (trials.lacks_gpu())
    return PrintWithoutGpu(arguments, ReportOn("bisect", arguments.file, bundle, trials));
  if (trials.is_of_sequence() && bundle.manifest().has_rival()) {
    Warn(
        "nothing was bisected: no call fails by itself, so no algorithm or argument is the "
        "trigger");
    return PrintRun(arguments, ReportOn("bisect", arguments.file, bundle, trials));
  }

  CatchInterrupts();
  const int event = trials.EventIn(bundle.manifest());
  Experiment experiment(pool, SpecimenOf(bundle, event));
  const Bisected found = BisectWithProgress(experiment, options);
  trials.findings = FindingsInWords(found, experiment.subject());
  trials.outcome = trials.findings->baseline();
  CheckStoredOutput(bundle, trials);

  // Only the copy holds the findings, so the suggested command names that.
  const bool makes_copy = !arguments.output.empty();
  pb::Report report =
      ReportOn("bisect", makes_copy ? arguments.output : arguments.file, bundle, trials);
  report.set_file(Printable(arguments.file));
  report.set_output(Printable(arguments.output));
  PrintRun(arguments, report);
  if (makes_copy)
    SaveWithFindings(bundle, event, *trials.findings, arguments.output);
  else if (!arguments.json && Failed(*trials.outcome))
    Warn("`share` would leave these findings out: `bisect -o FILE` stores them for it");
  if (!arguments.html.empty()) WriteWholeFile(arguments.html, HtmlPage(report));
  if (!arguments.rules.empty())
    AddRuleToFile(arguments.rules, found, report, CallOf(experiment.subject()));
  return report.exit_code();
}

int RunMinimize(const BundleArguments& given) {
  const BundleArguments arguments = WithOneCallOfPack(given);
  const Bundle bundle = OpenInput(arguments.file);
  CheckOutput(arguments.file, arguments.output);
  Pool pool(WithSpares(PoolOptionsOf(arguments, bundle)));
  TrialResults trials = ChooseCall(pool, bundle);
  if (trials.lacks_gpu()) {
    Warn("nothing was written: the call cannot be run here");
    return PrintWithoutGpu(arguments, ReportOn("minimize", arguments.file, bundle, trials));
  }
  if (trials.is_of_sequence() && Failed(*trials.outcome))
    return MinimizeAsSequence(arguments, pool, bundle, *trials.outcome);
  const int event = trials.EventIn(bundle.manifest());
  Experiment experiment(pool, SpecimenOf(bundle, event));
  pool.PrepareRefresh();
  const Confirmation seen = Confirm(experiment);
  if (!Failed(seen.outcome)) {
    Warn(Format("nothing was written: the call {} here",
                Passed(seen.outcome) ? "does not fail" : "cannot be run"));
    trials.outcome = seen.outcome;
    CheckStoredOutput(bundle, trials);
    return PrintRun(arguments, ReportOn("minimize", arguments.file, bundle, trials));
  }

  CatchInterrupts();
  const Minimized minimized = MinimizeWithProgress(experiment, seen, arguments.budget);
  const Bundle small =
      BundleOf(minimized, pool.Hello(), experiment.uses_stored_data() ? &bundle : nullptr);
  small.SaveWith(small.manifest(), arguments.output);

  // What was written is read back and replayed, in a process that has seen nothing else.
  const Bundle written = Bundle::Open(arguments.output);
  ForgetInterrupt();
  pool.Refresh();
  TrialResults replayed = Replay(pool, written, seen.runs_to_pass);
  ExamineFailure(pool, written, replayed);
  if (!SameFailure(seen.outcome, *replayed.outcome))
    Warn(
        "the smaller call did not fail in the same way when it was replayed: the failure may be "
        "flaky");
  pb::Report report = ReportOn("minimize", arguments.output, written, replayed);
  report.set_output(Printable(arguments.output));
  *report.mutable_original() = bundle.manifest().events(event).call();
  for (const Simplification& x : minimized.simplifications)
    report.add_changes(SimplificationText(x));
  return PrintRun(arguments, report);
}

}  // namespace gemmrepro
