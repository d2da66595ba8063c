#include <algorithm>
#include <filesystem>
#include <thread>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "replay/cli/commands.h"
#include "replay/cli/console.h"
#include "replay/cli/input.h"
#include "replay/dump/culprit.h"
#include "replay/report/differences.h"
#include "replay/diagnose/verdict.h"
#include "replay/report/html.h"
#include "replay/report/json.h"
#include "replay/search/bisection.h"
#include "replay/search/minimize.h"
#include "replay/search/replay.h"
#include "replay/lab/libraries.h"
#include "replay/lab/pool.h"

namespace gemmrepro {
namespace {

constexpr double kMinimizeBudget = 15;

PoolOptions PoolOptionsOf(const BundleArguments& arguments, const Bundle& bundle,
                          size_t library = 0) {
  PoolOptions options{.cublas = arguments.cublas.empty() ? "" : arguments.cublas[library],
                      .device = arguments.device,
                      .recorded = bundle.manifest().environment()};
  if (arguments.timeout > 0) options.timeout_seconds = arguments.timeout;
  return options;
}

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
  Experiment(pool, bundle, event).Baseline();
  const std::vector<Culprit> culprits = dumps.Culprits();
  return culprits.empty() ? "" : culprits[0].kernel;
}

std::filesystem::path PlaceOf(const std::string& path) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
}

// Which call of a bundle of several to search. False if nothing can be run here.
bool FindFailingCall(Pool& pool, const Bundle& bundle, pb::Report& report) {
  bundle.RequireWhole();
  NoteMachine(pool, report);
  if (report.machine().no_gpu().empty() && bundle.manifest().events_size() == 1) return true;
  Replay(pool, bundle, 1, report);
  return report.machine().no_gpu().empty();
}

// A copy, so that the folder of a cuBLAS stays out of the page that is shared.
int PrintRun(const BundleArguments& arguments, pb::Report report) {
  std::string& next = *report.mutable_verdict()->mutable_next_command();
  next = OnSameMachine(next, arguments.cublas.empty() ? "" : arguments.cublas[0], arguments.device,
                       arguments.timeout);
  return PrintReport(report, arguments.json);
}

}  // namespace

int RunInspect(const BundleArguments& arguments) {
  Bundle bundle = OpenInput(arguments.file);
  CheckOutput(arguments.file, arguments.html);
  if (!bundle.HasInputs()) bundle.RequireWhole();
  // Never freed: for a large manifest that would take a fifth of the time.
  static const pb::Report& report =
      *new pb::Report(ReportOn("inspect", arguments.file, bundle.TakeManifest()));
  if (!arguments.html.empty()) WriteWholeFile(arguments.html, HtmlPage(report));
  PrintReport(report, arguments.json);
  // The manifest of a file that is cut in its operands is still worth showing.
  bundle.RequireWhole();
  return 0;
}

int RunReplay(const BundleArguments& arguments) {
  const Bundle bundle = OpenInput(arguments.file);
  pb::Report report = ReportOn("replay", arguments.file, bundle.manifest());
  Pool pool(arguments.repeat > 1 ? WithSpares(PoolOptionsOf(arguments, bundle))
                                 : PoolOptionsOf(arguments, bundle));
  Replay(pool, bundle, arguments.repeat, report);
  if (report.outcome().result() == pb::RESULT_DEVICE_FAULT)
    report.mutable_outcome()->set_kernel(FaultingKernel(arguments, bundle, report.event()));
  return PrintRun(arguments, report);
}

int RunBisect(const BundleArguments& arguments) {
  const Bundle bundle = OpenInput(arguments.file);
  CheckOutput(arguments.file, arguments.output);
  CheckOutput(arguments.file, arguments.html);
  if (!arguments.html.empty() && !arguments.output.empty() &&
      PlaceOf(arguments.html) == PlaceOf(arguments.output))
    throw Error("{}: the bundle and the page need a file each", arguments.html);
  pb::Report report = ReportOn("bisect", arguments.file, bundle.manifest());
  BisectOptions options{.budget_seconds = arguments.budget, .exhaustive = arguments.exhaustive};
  for (size_t i = 1; i < arguments.cublas.size(); ++i) {
    FindCublas(arguments.cublas[i]);
    options.other_libraries.emplace_back(
        [&, i] { return std::make_unique<Pool>(PoolOptionsOf(arguments, bundle, i)); });
  }
  Pool pool(WithSpares(PoolOptionsOf(arguments, bundle)));
  if (arguments.timeout <= 0) pool.set_timeout(10);
  if (!FindFailingCall(pool, bundle, report)) {
    report.set_exit_code(kExitUndecided);
    return PrintRun(arguments, report);
  }
  CatchInterrupts();
  Experiment experiment(pool, bundle, report.event());
  {
    ProgressBar bar;
    options.progress = [&](std::string_view phase, double done, double left) {
      bar.Show(phase, done, left);
    };
    *report.mutable_findings() = Bisect(experiment, options);
  }
  *report.mutable_outcome() = report.findings().baseline();
  report.set_exit_code(ExitCodeOf(report.outcome()));
  report.set_output(Printable(arguments.output));
  Diagnose(report);
  PrintRun(arguments, report);
  if (!arguments.output.empty()) {
    pb::Manifest manifest = bundle.manifest();
    *manifest.mutable_findings() = report.findings();
    if (report.event() != static_cast<int>(manifest.subject())) manifest.clear_operands();
    manifest.set_subject(report.event());
    bundle.SaveWith(manifest, arguments.output);
  }
  if (!arguments.html.empty()) WriteWholeFile(arguments.html, HtmlPage(report));
  return report.exit_code();
}

int RunMinimize(const BundleArguments& arguments) {
  const Bundle bundle = OpenInput(arguments.file);
  CheckOutput(arguments.file, arguments.output);
  pb::Report report = ReportOn("minimize", arguments.file, bundle.manifest());
  Pool pool(WithSpares(PoolOptionsOf(arguments, bundle)));
  const bool can_run = FindFailingCall(pool, bundle, report);
  Experiment experiment(pool, bundle, report.event());
  const Confirmation seen = can_run ? Confirm(experiment) : Confirmation();
  if (can_run) *report.mutable_outcome() = seen.outcome;
  if (!can_run || !IsFailure(report.outcome())) {
    Warn(
        Format("nothing was written: the call {} here",
               report.outcome().result() == pb::RESULT_PASSED ? "does not fail" : "cannot be run"));
    report.set_exit_code(can_run ? ExitCodeOf(report.outcome()) : kExitUndecided);
    Diagnose(report);
    return PrintRun(arguments, report);
  }
  CatchInterrupts();
  const double budget = arguments.budget > 0            ? arguments.budget
                        : KillsWorker(report.outcome()) ? 2 * kMinimizeBudget
                                                        : kMinimizeBudget;
  const Minimized small = [&] {
    ProgressBar bar;
    experiment.on_progress = [&, start = Now()] {
      bar.Show("shrinking", (Now() - start) / budget, start + budget - Now());
    };
    Minimized result = Minimize(experiment, seen, budget);
    experiment.on_progress = nullptr;
    return result;
  }();
  small.bundle.SaveWith(small.bundle.manifest(), arguments.output);

  // What was written is read back and replayed, in a process that has seen nothing else.
  const Bundle written = Bundle::Open(arguments.output);
  pb::Report result = ReportOn("minimize", arguments.output, written.manifest());
  ForgetInterrupt();
  Pool fresh(PoolOptionsOf(arguments, bundle));
  Replay(fresh, written, seen.runs_to_pass, result);
  if (!SameFailure(report.outcome(), result.outcome()))
    Warn(
        "the smaller call did not fail in the same way when it was replayed: the failure may be "
        "flaky");
  result.set_output(Printable(arguments.output));
  *result.mutable_original() = report.manifest().events(report.event()).call();
  result.mutable_changes()->Add(small.changes.begin(), small.changes.end());
  return PrintRun(arguments, result);
}

int RunDiff(const std::string& first, const std::string& second, bool json) {
  const Bundle a = OpenInput(first);
  const Bundle b = OpenInput(second);
  pb::Report report;
  report.set_command("diff");
  Document document{.headline = "The bundles agree in call, algorithm, environment and outcome."};
  std::vector<std::string> areas;
  for (pb::Difference& x : BundleDifferences(a.manifest(), b.manifest())) {
    if (areas.empty() || areas.back() != x.area())
      document.sections.push_back({areas.emplace_back(x.area()), "", {}});
    document.sections.back().facts.emplace_back(
        x.name(), Format("{}  ->  {}", x.first().empty() ? "(none)" : x.first(),
                         x.second().empty() ? "(none)" : x.second()));
    *report.add_differences() = std::move(x);
  }
  if (!areas.empty()) {
    document.headline = Format("The bundles differ in {}.", Enumerate(areas));
    document.mood = 2;
  }
  if (json)
    Print(ToJson(report));
  else
    PrintDocument(document);
  return 0;
}

}  // namespace gemmrepro
