#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "core/base/error.h"
#include "core/base/one_of.h"
#include "proto/read/pack.h"
#include "replay/cli/commands.h"
#include "replay/cli/console.h"
#include "replay/cli/input.h"
#include "replay/cli/missing_cublas.h"
#include "replay/record/recording.h"
#include "replay/record/recovery.h"
#include "replay/record/silence.h"
#include "replay/report/closing_report.h"
#include "replay/report/json.h"
#include "replay/report/recording_summary.h"
#include "replay/report/recording_words.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

// The program's stdout is the program's, so all of this goes to stderr.
void Show(const Document& document) {
  std::fputs(("\n" + TerminalText(document, WantsColour(STDERR_FILENO))).c_str(), stderr);
}

void SayOmissions(const RunResult& result, const pb::RecordSummary& summary) {
  if (summary.verified() > 0)
    Warn(Format("--verify checked {}", Count(summary.verified(), "call")));
  for (const pb::Omission& omission : summary.unchecked()) {
    // The others hold for nearly every run, or are said at more length.
    if (IsOneOf(omission.kind(), "not_captured", "not_judged", "still_running") ||
        (omission.kind() == "in_graph" && summary.verified() > 0))
      Warn(omission.reason());
  }
  for (const pb::Omission& omission : summary.dropped()) Warn(omission.reason());
  if (const int64_t declined = result.account[Counter::kDeclinedProbes]; declined > 0) {
    Warn(Format("cuBLAS declined {}, such as for an attribute that may not exist",
                Count(declined, "routine probe")));
  }
}

void SaySelected(const RunResult& result, const std::string& out) {
  constexpr size_t kMostListed = 10;
  const std::vector<std::string>& selected = result.selected;
  for (size_t i = 0; i < selected.size() && selected.size() <= kMostListed; ++i)
    Warn("wrote " + selected[i]);
  if (selected.size() > kMostListed)
    Warn(Format("wrote {} to {}", Count(std::ssize(selected), "bundle"), out));
  if (result.packs.calls > 0) {
    Warn(Format("wrote {} more to {}", Count(result.packs.calls, "call"),
                Enumerate(result.packs.paths)));
  } else if (result.account[Counter::kCallsPacked] > 0 && result.losses.empty()) {
    Warn("more calls go into a pack when the run's last process has ended");
  }
  if (!selected.empty() && result.failures.empty())
    Warn(selected.size() == 1 ? "next: gemmrepro replay " + PathWord(selected[0])
                              : "next: gemmrepro corpus " + PathWord(out));
}

void SayClosingWords(const Recording& recording, const pb::RecordSummary& summary,
                     const std::string& program, int wait_status) {
  const RunResult& result = recording.result();
  const bool found_nothing = result.failures.empty() && result.selected.empty();
  SayOmissions(result, summary);
  if (const auto missing = CheckForMissingCublas(recording, program, wait_status)) {
    Show(ProblemDocument(*missing));
  } else if (found_nothing && summary.processes() > 0) {
    Warn(Format("saw {}, and wrote no bundle", Count(summary.gemms(), "GEMM")));
  } else if (found_nothing && result.still_running == 0 && recording.writable()) {
    for (const std::string& line : SilenceLines(ExplainSilence(recording.Modules(), program)))
      Warn(line);
  }
  for (const Culprit& culprit : recording.culprits()) {
    if (result.failures.empty())
      Warn(Format("{} in kernel {}, before any GEMM", CudaErrorText(culprit.cuda_error),
                  culprit.kernel));
  }
  for (const Document& document : ClosingDocuments(result, summary)) Show(document);
  SaySelected(result, recording.options().out);
}

// How `record` is to end, as a wait status.
int StatusToEndWith(const RecordArguments& arguments, const RunResult& result, int wait_status) {
  const bool overrides = arguments.error_exitcode != 0 && result.HasFaultOrWrongResult();
  return overrides ? W_EXITCODE(arguments.error_exitcode, 0) : wait_status;
}

// An old file must not pass for the summary of a run that then dies.
void PrepareSummary(const std::string& path) {
  if (path.empty()) return;
  if (path.ends_with(kExtension) || path.ends_with(kPackExtension))
    throw Error("{}: a summary cannot have the name of a bundle", path);
  RefuseStdout(path);
  std::error_code ignored;
  fs::create_directories(fs::absolute(path).parent_path(), ignored);
  CheckOutput("", path);
  fs::remove(path, ignored);
}

void WriteSummary(const std::string& path, const pb::RecordSummary& summary) {
  if (path.empty()) return;
  try {
    fs::create_directories(fs::absolute(path).parent_path());
    WriteWholeFile(path, ToJson(summary));
  } catch (const std::exception& error) {
    Warn(error.what());
  }
}

pb::RecordSummary OwnSummary(const RecordArguments& arguments, const Recording& recording,
                             int wait_status) {
  pb::RecordSummary summary = SummaryOf(recording.result(), recording.options());
  summary.set_exit_code(ShellStatusOf(StatusToEndWith(arguments, recording.result(), wait_status)));
  if (WIFSIGNALED(wait_status))
    summary.set_program_signal(WTERMSIG(wait_status));
  else
    summary.set_program_exit_code(WEXITSTATUS(wait_status));
  if (const std::optional<int> rank = RankFromEnvironment()) summary.set_rank(*rank);
  return summary;
}

pb::RecordSummary SummaryOfAllRanks(const RunResult& whole, const Options& options) {
  pb::RecordSummary summary = SummaryOf(whole, options);
  for (const auto& [code, count] : whole.account.Noted("exit_code"))
    summary.set_exit_code(std::max<int>(summary.exit_code(), ParseInteger(code).value_or(0)));
  return summary;
}

// Ranks may all have been given one file for their summaries. Each writes its own before it leaves
// the run, so that the last can put the whole run's in its place.
void Conclude(const RecordArguments& arguments, Recording& recording, int wait_status) {
  const bool may_share_file = recording.may_share_its_run() && !arguments.summary.empty();
  const std::string file =
      may_share_file ? Printable(fs::absolute(arguments.summary).native()) : "";
  if (may_share_file) {
    const pb::RecordSummary so_far = OwnSummary(arguments, recording, wait_status);
    recording.Note("summary", file);
    recording.Note("exit_code", std::to_string(so_far.exit_code()));
    WriteSummary(arguments.summary, so_far);
  }
  const std::optional<RunResult> whole = recording.Leave();
  const pb::RecordSummary summary = OwnSummary(arguments, recording, wait_status);
  if (whole && whole->account.Noted("summary")[file] > 1)
    WriteSummary(arguments.summary, SummaryOfAllRanks(*whole, recording.options()));
  else if (whole || !may_share_file)
    WriteSummary(arguments.summary, summary);
  SayClosingWords(recording, summary, FindProgram(arguments.command[0]), wait_status);
}

int Recover(const std::string& out) {
  const std::vector<std::string> paths = RecoverOrphans(out, Warn);
  if (paths.empty()) Warn(Format("no journal in {} held anything to recover", out));
  RunResult result;
  for (const std::string& path : paths) {
    Print(Printable(path) + "\n");
    if (IsPackFile(path)) continue;
    RunResult::Failure& failure = result.failures.emplace_back();
    failure.trigger = Bundle::Open(path).manifest().trigger();
    failure.occurrences = 1;
    failure.bundle = path;
  }
  for (const Document& document : ClosingDocuments(result, SummaryOf(result, {}))) Show(document);
  return 0;
}

}  // namespace

int RunRecord(const RecordArguments& arguments) {
  if (!arguments.recover.empty()) {
    if (!arguments.command.empty()) throw Error("--recover takes no command");
    return Recover(arguments.recover);
  }
  if (arguments.command.empty())
    throw Error("record needs a command: gemmrepro record -- python train.py");
  Recording recording({arguments.options.begin(), arguments.options.end()}, Warn);
  PrepareSummary(arguments.summary);
  int status = 0;
  try {
    status = recording.Run(arguments.command,
                           {.seeks_culprit = arguments.culprit, .stands_for_command = true});
  } catch (const CannotRun& failure) {
    Warn(failure.message);
    recording.Leave();
    return failure.exit_code;
  }
  // Whatever goes wrong from here on, the command's status is the one that counts.
  try {
    Conclude(arguments, recording, status);
  } catch (const std::exception& error) {
    Warn(error.what());
  }
  ExitAs(StatusToEndWith(arguments, recording.result(), status));
}

}  // namespace gemmrepro
