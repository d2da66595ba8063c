// The journals of one recording's processes, from when `record` learns of each until it is retired.
#pragma once

#include <list>
#include <memory>

#include "capture/bundling/retirement.h"
#include "replay/dump/culprit.h"
#include "replay/record/hang_watch.h"

namespace gemmrepro {

class JournalKeeper {
 public:
  JournalKeeper(BundleStore& store, const Options& options, Complain warn)
      : store_(store), options_(options), warn_(std::move(warn)) {}

  // `path` is empty for one in memory.
  void Keep(const File& file, const std::string& path);
  // Those that are in the run's folder, and were not handed over.
  void KeepAllInFolder();
  // Retires those whose processes have said that they are ending.
  void RetireEnded();
  // What a process's parent saw. `may_have_dump` puts off the bundle until the dump can be read.
  void NoteKilled(int pid, int signal, bool may_have_dump);

  void NoteStopSignal();
  bool watches_for_hangs() const;
  void WatchForHangs();

  // How many have a process that has neither ended nor said that it is ending.
  int64_t CountLive() const;
  // Retires all but those. `of_command` is how the command, process `child`, ended.
  void RetireAllDead(const Death& of_command, int child, const std::vector<Culprit>& culprits);

  // Of the journals that were retired.
  const Account& account() const { return account_; }

 private:
  struct Kept {
    std::string path;
    std::unique_ptr<Journal> journal;
    HangWatch watch{*journal};
    std::optional<Death> death;  // As its parent saw it.
    std::optional<Occurrences> hang;
    bool hangs_in_call = false;

    bool IsLive() const;
  };

  void ReportHang(Kept& kept);
  void WithdrawHang(Kept& kept);
  // The caller then forgets it.
  void RetireOne(Kept& kept, Death death);

  BundleStore& store_;
  const Options& options_;
  Complain warn_;
  std::list<Kept> kept_;
  Account account_;
};

}  // namespace gemmrepro
