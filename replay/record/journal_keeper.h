// The journals of one recording's processes, from when `record` learns of each until it is retired.
#pragma once

#include <list>
#include <memory>

#include "capture/bundling/retirement.h"
#include "replay/record/hang_watch.h"
#include "replay/record/inbox.h"

namespace gemmrepro {

// Whether a dead process was gone well before now, so that what happens now does not explain that.
bool DiedEarlier(const Journal& journal);

class JournalKeeper {
 public:
  JournalKeeper(BundleStore& store, const Options& options, Complain warn)
      : store_(store), options_(options), warn_(std::move(warn)) {}

  // Says how a process ended, given what its parent saw of that, if anything.
  using JudgeDeath = std::function<Death(const Journal&, const std::optional<Death>&)>;

  // A violent death's bundle is then put off until its core dump can be read.
  void ExpectDumps() { expects_dumps_ = true; }
  void Receive(const Delivery& delivery);
  // The journals that are in the run's folder, and were not handed over.
  void KeepAllInFolder();

  // For a signal to the whole job.
  void NoteStopSignal();
  bool watches_for_hangs() const;
  void WatchForHangs();

  // How many have a process that has neither ended nor said that it is ending.
  int64_t CountLive() const;
  // What those have found so far.
  Account FindingsOfLive() const;
  // Retires all but those.
  void RetireAllDead(const JudgeDeath& judge);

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
    void NoteStopSignal();
  };

  // `path` is empty for one in memory.
  void Keep(const File& file, const std::string& path);
  // Retires those whose processes have said that they are ending.
  void RetireEnded();
  void NoteKilled(int pid, int signal);
  void NoteStopRequest(int pid);
  void ReportHang(Kept& kept);
  void WithdrawHang(Kept& kept);
  // The caller then forgets it.
  void RetireOne(Kept& kept, Death death);

  BundleStore& store_;
  const Options& options_;
  Complain warn_;
  bool expects_dumps_ = false;
  std::list<Kept> kept_;
  Account account_;
};

}  // namespace gemmrepro
