#include "replay/record/recovery.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "core/base/error.h"
#include "replay/record/journal_keeper.h"
#include "replay/record/run_result.h"

namespace gemmrepro {
namespace {

std::optional<Death> UnseenDeath(const Journal& journal) {
  const int signal = journal.status().killed_by;
  return Death{.signal = signal, .is_own = signal != 0};
}

// Those of dead processes, in a run that may still have live ones. Returns the bundles' paths.
std::vector<std::string> RetireDeadFiles(BundleStore& store, const Complain& warn) {
  const std::vector<std::string> journals = store.run().AllFiles(RunFolder::kJournal);
  std::vector<std::string> bundles;
  const auto is_live = [](const std::string& path) { return IsJournalLive(path); };
  if (std::ranges::all_of(journals, is_live)) return bundles;
  const MembersLock membership = store.run().Join();
  for (const std::string& path : journals) {
    if (is_live(path) || access(path.c_str(), F_OK) != 0) continue;
    std::string bundle = RetireFile(path, store, {}, UnseenDeath, warn);
    if (!bundle.empty()) bundles.push_back(std::move(bundle));
  }
  return bundles;
}

}  // namespace

std::optional<ClosedRun> CloseRunIfIdle(BundleStore& store, const Options& options,
                                        const Complain& warn, const Account* of_recorder) {
  const auto finish = [&](const ClosedRun& run) {
    AddOccurrencesToBundles(run, store.run().out(), warn);
  };
  return CloseIfIdle(store, options, {UnseenDeath, warn, of_recorder, finish});
}

std::vector<std::string> RecoverOrphans(const std::string& out, const Complain& warn) {
  if (!std::filesystem::is_directory(out)) throw Error("{}: no such folder", out);
  std::vector<std::string> paths;
  const auto add = [&](const std::vector<std::string>& more) {
    paths.insert(paths.end(), more.begin(), more.end());
  };
  for (const RunFolder& run : RunsIn(out)) {
    BundleStore store(run);
    if (const std::optional<ClosedRun> closed = CloseRunIfIdle(store, {}, warn)) {
      add(closed->recovered);
      add(closed->packs.paths);
      for (const Loss& loss : LossesOf(closed->account)) warn(loss.text);
      continue;
    }
    add(RetireDeadFiles(store, warn));
    for (const std::string& path : run.AllFiles(RunFolder::kJournal)) {
      if (IsJournalLive(path)) warn(Format("{} belongs to a process that is still running", path));
    }
  }
  return paths;
}

void InheritRecording(const RunFolder& run, const Options& options, Legacy legacy, int child) {
  constexpr useconds_t kLongestPause = 100'000;
  const Complain unheard = [](std::string_view /*message*/) {};
  // The command is over, so of the others only a death inside cuBLAS is worth a bundle.
  const auto judge = [&](const Journal& journal, const std::optional<Death>& /*seen*/) {
    if (legacy == Legacy::kKilledCommand && journal.owner().process.pid == child)
      return Death{.signal = SIGKILL, .is_own = true};
    return Death{.command_succeeded = true};
  };
  BundleStore store(run);
  JournalKeeper journals(store, options, unheard);
  MembersLock membership = run.Join();
  const File signals = OpenSignalFile();
  if (legacy == Legacy::kStoppingProcesses) journals.NoteStopSignal();
  for (useconds_t pause = 1000;; pause = std::min(2 * pause, kLongestPause)) {
    for (signalfd_siginfo info{}; read(signals.descriptor(), &info, sizeof(info)) > 0;) {
      if (AsksToStop(static_cast<int>(info.ssi_signo))) journals.NoteStopSignal();
    }
    journals.KeepAllInFolder();
    journals.WatchForHangs();
    const bool any_is_live = journals.CountLive() > 0;
    journals.RetireAllDead(judge);
    if (!any_is_live) break;
    usleep(pause);
  }
  run.AddToAccount(journals.account());
  membership = {};
  CloseRunIfIdle(store, options, unheard);
}

}  // namespace gemmrepro
