#include "replay/log/log_tap.h"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "replay/record/log_gaps.h"

namespace gemmrepro {
namespace {

constexpr int kPauseMilliseconds = 10;
constexpr size_t kBufferBytes = 256 * kKiB;
// The job never waits for its recorder. What it writes beyond this is skipped, and counted.
constexpr int64_t kMostWaitingBytes = 256 * kMiB;
constexpr size_t kMostEnded = 64;

void RequireNoHooks(const Options& options) {
  const auto needs = std::to_array<std::pair<const char*, bool>>({
      {"sync", options.sync},
      {"operands", options.operands},
      {"nan", options.nan},
      {"verify", options.verify},
      {"guard", options.guard},
      {"rules", options.rules != nullptr},
      {"trace", options.trace},
  });
  for (const auto& [name, is_set] : needs) {
    if (is_set) throw NeedsHooks(name);
  }
  if (options.match.asks_for_names())
    throw Error(
        "--match cannot ask for a function or a label under --log: cuBLASLt's log has neither. "
        "Match by size, type or trans");
}

// cuBLASLt has one log, so ours would take the place of the user's.
void RequireUnusedLog() {
  const char* file = std::getenv("CUBLASLT_LOG_FILE");
  if (file != nullptr && LogFolder::IsPattern(file)) return;  // That of an outer `record --log`.
  for (const char* name : {"CUBLASLT_LOG_FILE", "CUBLASLT_LOG_LEVEL", "CUBLASLT_LOG_MASK"}) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0' || std::string_view(value) == "0") continue;
    throw Error(
        "{} is set, and --log would take that log away from you. Unset it, or run the program "
        "without `record` and give your log to `gemmrepro import`",
        name);
  }
}

}  // namespace

Error NeedsHooks(std::string_view option) {
  return Error(
      "--{} cannot go with --log: it needs hooks inside the program, and --log only reads "
      "cuBLASLt's log. To check results, record with --log --all, and run `gemmrepro corpus` on "
      "the "
      "bundles",
      option);
}

LogTap::LogTap(const RunFolder& run, const Options& options, Complain warn)
    : bundles_(run, options, std::move(warn)), buffer_(kBufferBytes) {
  RequireNoHooks(options);
  RequireUnusedLog();
  bundles_.NoteGap(log_gap::kAlways);
}

// Only level 5 has the arguments of a call that is refused. A level outranks CUBLASLT_LOG_MASK.
Variables LogTap::variables() const {
  return {{"CUBLASLT_LOG_LEVEL", "5"}, {"CUBLASLT_LOG_FILE", folder_.pattern()}};
}

void LogTap::TakeNewFiles() {
  std::vector<LogFile> files;
  try {
    files = folder_.TakeNew();
  } catch (const Error& error) {
    bundles_.Tell(error.what());
  }
  for (LogFile& file : files) {
    const int64_t now = TicksSinceBoot();
    const ProcessIdentity owner = file.owner();
    const int64_t started = owner.started > 0 ? owner.started : now;
    // Ranks start together, and one may die before another has begun to log.
    ended_.remove_if([&](const Source& earlier) {
      if (started < earlier.last_seen_running) return false;
      Dismiss(earlier);
      return true;
    });
    const int64_t seen_running = file.OwnerIsGone() ? 0 : now;
    auto process = std::make_unique<LoggedProcess>(bundles_, machine_, file.LoadedFiles());
    open_.push_back({std::move(file), owner.pid, std::move(process), seen_running});
  }
}

void LogTap::Dismiss(const Source& source) {
  source.process->End(LoggedProcess::Exit::kUnknown);
  ++dismissed_;
}

// The newest lines are kept, since they are the ones before a death.
void LogTap::SkipExcess() {
  int64_t waiting = 0;
  for (const Source& source : open_) waiting += source.file->Backlog();
  if (waiting <= kMostWaitingBytes) return;
  for (Source& source : open_) {
    const int64_t excess = source.file->Backlog() - kMostWaitingBytes / 2 / std::ssize(open_);
    if (excess <= 0) continue;
    source.file->Skip(excess);
    source.process->NoteSkip();
    bundles_.NoteGap(log_gap::kSkippedBytes, excess);
  }
}

size_t LogTap::ReadSome(Source& source) {
  const size_t got = source.file->Read(buffer_);
  source.process->Read({buffer_.data(), got});
  if (const std::optional<int64_t> unread = source.file->FreeRoom()) {
    bundles_.NoteGap(log_gap::kSkippedBytes, *unread);
    source.process->NoteSkip();
    bundles_.NoteGap(log_gap::kTruncations);
  }
  return got;
}

// Up to where it ends now, since its writer may go on for ever.
void LogTap::ReadRest(Source& source) {
  for (int64_t left = source.file->Backlog(); left > 0;) {
    const size_t got = ReadSome(source);
    left = got > 0 ? left - static_cast<int64_t>(got) : 0;
  }
}

// Returns whether more is waiting.
bool LogTap::ReadAllSources() {
  bool has_more = false;
  for (auto next = open_.begin(); next != open_.end();) {
    const auto source = next++;
    const size_t got = ReadSome(*source);
    has_more |= got == buffer_.size();
    if (got > 0) continue;
    if (const int64_t now = TicksSinceBoot(); source->file->HasWriter()) {
      source->last_seen_running = now;
      continue;
    }
    ReadRest(*source);
    source->file->Remove();
    source->file.reset();
    ended_.splice(ended_.end(), open_, source);
  }
  for (; ended_.size() > kMostEnded; ended_.pop_front()) Dismiss(ended_.front());
  return has_more;
}

int LogTap::Read() {
  constexpr double kFlushSeconds = 1;
  TakeNewFiles();
  SkipExcess();
  const bool was_full = std::exchange(disk_is_full_, folder_.IsOnFullDisk());
  if (disk_is_full_ && !was_full) bundles_.NoteGap(log_gap::kFullDisk);
  const bool has_more = ReadAllSources();
  if (Now() - flushed_at_ > kFlushSeconds) {
    for (const std::list<Source>* sources : {&open_, &ended_}) {
      for (const Source& source : *sources) source.process->Flush();
    }
    flushed_at_ = Now();
  }
  return has_more ? 0 : kPauseMilliseconds;
}

Account LogTap::Finish(int command_pid, const Death& of_command) {
  // A launcher may return while the ranks that it killed are still dying.
  constexpr double kDyingSeconds = 2;
  folder_.Close();
  const double deadline = Now() + (of_command.command_succeeded ? 0 : kDyingSeconds);
  const auto owner_lives = [](const Source& source) { return !source.file->OwnerIsGone(); };
  for (Read(); std::ranges::any_of(open_, owner_lives) && Now() < deadline;)
    std::this_thread::sleep_for(std::chrono::milliseconds(Read()));

  for (auto next = open_.begin(); next != open_.end();) {
    const auto source = next++;
    const bool has_writer = source->file->HasWriter();
    // A child that it forked may outlive it.
    const bool has_ended = !has_writer || source->file->OwnerIsGone();
    live_ += has_writer ? 1 : 0;
    ReadRest(*source);
    source->process->Flush();
    if (has_ended) ended_.splice(ended_.end(), open_, source);
  }
  for (const Source& source : ended_) {
    Death death = of_command;
    death.is_own = source.pid == command_pid;
    if (death.command_succeeded)
      source.process->End(death.is_own ? LoggedProcess::Exit::kByItself
                                       : LoggedProcess::Exit::kUnknown);
    else
      source.process->Die(death);
  }
  if (!of_command.command_succeeded && dismissed_ > 0)
    bundles_.NoteGap(log_gap::kDismissedProcesses, dismissed_);
  if (live_ > 0)
    folder_.Leave();
  else
    folder_.Remove();
  return bundles_.account();
}

}  // namespace gemmrepro
