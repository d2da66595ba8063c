#include "replay/record/recovery.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "replay/record/run_result.h"

namespace gemmrepro {
namespace {

std::optional<Death> UnseenDeath(const Journal& /*journal*/) { return Death(); }

// Those of dead processes, in a run that may still have live ones. Returns the bundles' paths.
std::vector<std::string> RetireDeadFiles(const std::vector<std::string>& journals,
                                         BundleStore& store, const Options& options,
                                         const DeathOf& death_of, const Complain& warn) {
  std::vector<std::string> bundles;
  const auto is_live = [](const std::string& path) { return IsJournalLive(path); };
  if (std::ranges::all_of(journals, is_live)) return bundles;
  const File membership = store.run().Join();
  for (const std::string& path : journals) {
    if (is_live(path) || access(path.c_str(), F_OK) != 0) continue;
    std::string bundle = RetireFile(path, store, options, death_of, warn);
    if (!bundle.empty()) bundles.push_back(std::move(bundle));
  }
  return bundles;
}

}  // namespace

std::optional<ClosedRun> CloseRunIfIdle(BundleStore& store, const Options& options,
                                        const Complain& warn, const Account* of_recorder) {
  std::optional<ClosedRun> closed = CloseIfIdle(store, options, UnseenDeath, warn, of_recorder);
  if (closed) AddOccurrencesToBundles(*closed, store.run().out(), warn);
  return closed;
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
    add(RetireDeadFiles(run.AllFiles(RunFolder::kJournal), store, {}, UnseenDeath, warn));
    for (const std::string& path : run.AllFiles(RunFolder::kJournal)) {
      if (IsJournalLive(path)) warn(Format("{} belongs to a process that is still running", path));
    }
  }
  return paths;
}

void InheritRecording(const RunFolder& run, const Options& options, int killed_child) {
  constexpr useconds_t kLongestPause = 500'000;
  const Complain unheard = [](std::string_view /*message*/) {};
  // Nobody is left to see how the others end, so only a death inside cuBLAS is worth a bundle.
  const DeathOf death_of = [&](const Journal& journal) {
    if (journal.owner().process.pid == killed_child) return Death{SIGKILL, {}, true};
    return Death{.command_succeeded = true, .at_ms = CoarseMilliseconds() - kLongestPause / 1000};
  };
  BundleStore store(run);
  for (useconds_t pause = 1000;; pause = std::min(2 * pause, kLongestPause)) {
    const std::vector<std::string> journals = run.OwnFiles(RunFolder::kJournal);
    const bool any_is_live =
        std::ranges::any_of(journals, [](const std::string& path) { return IsJournalLive(path); });
    RetireDeadFiles(journals, store, options, death_of, unheard);
    if (!any_is_live) break;
    usleep(pause);
  }
  CloseRunIfIdle(store, options, unheard);
}

}  // namespace gemmrepro
