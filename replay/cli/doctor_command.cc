#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/base/temporary_folder.h"
#include "core/call/classic.h"
#include "core/oracle/passes.h"
#include "core/system/modules.h"
#include "proto/read/convert.h"
#include "replay/cli/commands.h"
#include "replay/cli/console.h"
#include "replay/record/recording.h"
#include "replay/diagnose/evidence.h"
#include "replay/diagnose/known_bugs.h"
#include "replay/record/silence.h"
#include "replay/report/json.h"
#include "replay/search/edits.h"
#include "replay/search/replay.h"
#include "replay/lab/pool.h"

namespace gemmrepro {
namespace {

Call SmallCall(Entry entry, int element, Size size) {
  Arguments arguments;
  for (const auto& [arg, value] :
       std::initializer_list<std::pair<Arg, int64_t>>{{Arg::kTransA, op::kT},
                                                      {Arg::kM, size.m},
                                                      {Arg::kN, size.n},
                                                      {Arg::kK, size.k},
                                                      {Arg::kBatch, size.batch},
                                                      {Arg::kLda, size.k},
                                                      {Arg::kLdb, size.k},
                                                      {Arg::kLdc, size.m},
                                                      {Arg::kAType, element},
                                                      {Arg::kBType, element},
                                                      {Arg::kCType, element},
                                                      {Arg::kComputeType, compute::k32F},
                                                      {Arg::kGemmAlgo, -1}}) {
    arguments[arg] = value;
  }
  if (size.batch > 1) {
    arguments[Arg::kStrideA] = size.m * size.k;
    arguments[Arg::kStrideB] = size.k * size.n;
    arguments[Arg::kStrideC] = size.m * size.n;
  }
  Call call;
  call.entry = entry;
  DescribeClassic(arguments, call);
  for (const Role role : {Role::a, Role::b, Role::c, Role::alpha, Role::beta})
    call.pointers[role] = {.address = MadeUpAddress(role)};
  call.pointers[Role::d] = call.pointers[Role::c];
  return WithKnownScalars(call);
}

// Different kinds of call take different paths through the two libraries.
std::vector<Call> SmallCalls(int version, int capability) {
  std::vector<Call> calls = {
      SmallCall(Entry::cublasSgemm_v2, type::kF32, {30, 128, 20}),
      SmallCall(Entry::cublasSgemmStridedBatched, type::kF32, {96, 156, 60, 2}),
      SmallCall(Entry::cublasDgemm_v2, type::kF64, {64, 64, 64}),
      SmallCall(Entry::cublasGemmEx, type::kF16, {128, 64, 256})};
  if (version >= 110000 && capability >= 80)
    calls.push_back(SmallCall(Entry::cublasGemmEx, type::kBF16, {128, 64, 256}));
  if (version >= 110000) {
    Call& lt = calls.emplace_back(
        WithSetting(AsLtMatmul(calls[3]).value_or(Call()), Setting::epilogue, epilogue::kBias));
    lt.pointers[Role::bias] = {.address = MadeUpAddress(Role::bias)};
  }
  return calls;
}

// Runs the command, and points the options at the libraries that it loaded. False if it loaded
// none.
bool LearnLibraries(const std::vector<std::string>& command, PoolOptions& options,
                    pb::Report& report) {
  const TemporaryFolder folder;
  Recording recording({{"out", folder.path()}});
  // The report has stdout to itself.
  const File saved(dup(STDOUT_FILENO));
  dup2(STDERR_FILENO, STDOUT_FILENO);
  try {
    const int status = recording.Run(command);
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 0)
      report.add_warnings("The command itself failed.");
  } catch (const CannotRun& failure) {
    throw Error("{}", failure.message);
  }
  dup2(saved.descriptor(), STDOUT_FILENO);
  std::vector<std::string> modules;
  for (const auto& [path, count] : recording.Noted("module")) modules.push_back(path);
  const auto find = [&](std::string_view stem, int major) {
    const auto found = std::ranges::find_if(modules, [&](const std::string& path) {
      const std::string name = std::filesystem::path(path).filename();
      return IsCublasName(name) && name.starts_with("libcublasLt") == (stem == "libcublasLt") &&
             (major == 0 || MajorInName(name) == major);
    });
    return found != modules.end() ? *found : "";
  };
  options.cublas = find("libcublas", 0);
  options.lt_library = find("libcublasLt", MajorInName(options.cublas));
  if (!options.cublas.empty()) return true;
  for (const std::string& line : ExplainSilence(modules, FindProgram(command[0])))
    report.add_warnings(line.starts_with("nothing") ? "N" + line.substr(1) : line);
  return false;
}

void RunChecks(Pool& pool, pb::Report& report) {
  const pb::Hello& hello = pool.Hello();
  const pb::Gpu& gpu = GpuOf(hello.environment(), 0);
  MaybeVerdict verdict = CheckDevice(hello.environment(), hello.cublas_version());
  if (!hello.no_gpu().empty()) {
    if (verdict) *report.mutable_verdict() = *verdict;
    return report.set_exit_code(kExitUndecided);
  }
  if (!verdict) verdict = CheckLibraryAge(hello.environment(), gpu, hello.cublas_version());
  if (!verdict) verdict = CheckLibraryPair(hello.environment());
  for (const pb::KnownBug& bug : KnownBugsOf(hello.cublas_version(), gpu.compute_capability()))
    *report.add_known_bugs() = bug;
  for (const Call& call : SmallCalls(hello.cublas_version(), gpu.compute_capability())) {
    pb::Batch batch;
    *batch.mutable_call() = *report.mutable_manifest()->add_events()->mutable_call() =
        ToMessage(call);
    batch.set_thorough(true);
    batch.add_trials();
    *report.add_outcomes() = pool.Run(batch).front();
  }
  constexpr double kSlowStart = 10;
  if (report.outcomes(0).seconds() > kSlowStart)
    report.add_warnings(Format(
        "cuBLAS took {:.0f} s to start. That is no hang: it compiled its kernels for this GPU.",
        report.outcomes(0).seconds()));
  const bool all_pass = std::ranges::all_of(
      report.outcomes(), [](const pb::Outcome& x) { return x.result() == pb::RESULT_PASSED; });
  if (verdict) *report.mutable_verdict() = *verdict;
  report.set_exit_code(verdict || !all_pass ? kExitFailed : kExitPassed);
}

Document DoctorDocument(const pb::Report& report) {
  const pb::Machine& machine = report.machine();
  Document document{.mood = report.exit_code()};
  document.headline =
      report.has_verdict()                ? report.verdict().summary()
      : !report.has_machine()             ? "The command loads no cuBLAS that can be checked."
      : !machine.no_gpu().empty()         ? Sentence("nothing could be run: " + machine.no_gpu())
      : report.exit_code() == kExitPassed ? "The stack is healthy: the driver, the GPU and cuBLAS "
                                            "fit together, and every check passes."
                                          : "Some small GEMMs do not pass on this stack.";
  if (report.has_verdict()) {
    Section& section =
        document.sections.emplace_back(Section{"Verdict", CauseName(report.verdict().cause())});
    for (const std::string& line : report.verdict().evidence())
      section.facts.emplace_back("", line);
    section.facts.emplace_back("", report.verdict().advice());
  }
  for (const std::string& warning : report.warnings())
    document.sections.push_back({"Note", warning, {}});
  if (report.has_machine())
    document.sections.push_back(
        {"Machine", "", EnvironmentFacts(machine.environment(), machine.cublas_version())});
  if (!machine.cublas_path().empty())
    document.sections.push_back({"Checked", machine.cublas_path(), {}});
  for (int i = 0; i < report.outcomes_size(); ++i) {
    const pb::Outcome& x = report.outcomes(i);
    document.sections.back().facts.emplace_back(
        "", Format("{}: {}{}", CallText(report.manifest().events(i).call()), OutcomeText(x),
                   x.reason().empty() ? "" : ", " + x.reason()));
  }
  if (!report.known_bugs().empty())
    document.sections.push_back(
        {"Known bugs",
         "NVIDIA lists these for this version and GPU. Most programs meet none of them.",
         {}});
  for (const pb::KnownBug& bug : report.known_bugs())
    document.sections.back().facts.emplace_back(
        bug.id(), Format("{} (fixed in {})", bug.summary(), bug.fixed_in()));
  document.next_command = report.exit_code() == kExitPassed ? "gemmrepro record -- YOUR COMMAND"
                          : machine.no_gpu().empty()        ? "gemmrepro doctor -- YOUR COMMAND"
                                                            : "nvidia-smi";
  return document;
}

}  // namespace

int RunDoctor(const BundleArguments& arguments, const std::vector<std::string>& command) {
  if (!command.empty() && !arguments.cublas.empty())
    throw Error("give either --cublas or a command");
  pb::Report report;
  report.set_command("doctor");
  report.set_exit_code(kExitUndecided);
  PoolOptions options{.cublas = arguments.cublas.empty() ? "" : arguments.cublas[0],
                      .device = arguments.device};
  if (arguments.timeout > 0) options.timeout_seconds = arguments.timeout;
  if (command.empty() || LearnLibraries(command, options, report)) {
    Pool pool(options);
    NoteMachine(pool, report);
    RunChecks(pool, report);
  }
  if (arguments.json)
    Print(ToJson(report));
  else
    PrintDocument(DoctorDocument(report));
  return report.exit_code();
}

}  // namespace gemmrepro
