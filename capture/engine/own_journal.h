// This process's journal, from its making to its end.
#pragma once

#include <memory>

#include "capture/bundling/bundle_store.h"
#include "capture/journal/inbox_address.h"
#include "capture/journal/journal.h"

namespace gemmrepro {

class OwnJournal {
 public:
  // Where the output folder takes no journal, it is kept in memory. Either way `record` gets it.
  explicit OwnJournal(const Options& options);

  Journal& journal() const { return *journal_; }
  const RunFolder& run() const { return run_; }
  // Null if no room can be had for one. One thread at a time.
  Backlog* BacklogIfRoom();
  // Leaves the journal to `record`. With none in reach, retires it, and closes the run if this is
  // its last process.
  void Close(int exit_code, BundleStore& store, const Options& options) const;
  // Safe in a signal handler.
  void Abandon(Ending ending, int exit_code) const;

 private:
  void CreateOnDisk(const JournalOwner& owner);
  bool LeaveToRecord(Ending ending, int exit_code) const;

  RunFolder run_;
  InboxAddress inbox_;
  bool made_out_;
  std::string path_;  // Empty if it is in memory.
  std::unique_ptr<Journal> journal_;
  bool record_has_it_ = false;
  bool tried_backlog_ = false;
};

// Retires the journal of the program that this process was before it called exec, if any.
void RetireJournalBeforeExec();

}  // namespace gemmrepro
