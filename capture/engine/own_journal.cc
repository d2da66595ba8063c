#include "capture/engine/own_journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "capture/bundling/check_coverage.h"
#include "capture/bundling/retirement.h"
#include "capture/engine/host_manners.h"
#include "capture/engine/thread_state.h"
#include "capture/journal/journal_file.h"
#include "core/base/error.h"

namespace gemmrepro {
namespace {

// A process knows how its own children ended. Any other journal is left for `record --recover`,
// since it may be that of a healthy process which was told to stop.
DeathOf DeathsKnownHere(int exit_code) {
  return [exit_code](const Journal& journal) -> std::optional<Death> {
    const int signal = SignalThatKilled(journal.owner().process.pid);
    if (signal == 0 && journal.status().ending == Ending::kNone) return std::nullopt;
    return Death{.signal = signal, .is_own = true, .command_succeeded = exit_code == 0};
  };
}

// What `record` would say, were it there.
void SayClosingWords(const ClosedRun& run) {
  constexpr size_t kMostBundlesNamed = 10;
  for (const std::string& path : run.recovered)
    Say(Format("wrote {}, of a process that was killed", path));
  for (const auto& [function, count] : run.account.Noted("uncaptured"))
    Say(Format("{} to {} could not be captured", Count(count, "call"), function));
  for (const Loss& loss : LossesOf(run.account)) Say(loss.text);
  if (run.bundles.size() > kMostBundlesNamed) return;
  for (const Ledger::Listed& bundle : run.bundles) {
    const auto finding = run.account.findings().find(bundle.signature);
    if (finding != run.account.findings().end() && finding->second.occurrences > 1)
      Say(Format("{} occurred {} times", bundle.name, Digits(finding->second.occurrences)));
  }
}

}  // namespace

OwnJournal::OwnJournal(const Options& options)
    : run_(options.out, RunFromEnvironment()),
      inbox_(run_.identity().recorder),
      made_out_(access(options.out.c_str(), F_OK) != 0) {
  const JournalOwner owner{IdentityOf(getpid()), RankFromEnvironment().value_or(-1), NewToken(),
                           getpgrp()};
  File for_record;
  if (Guarded([&] { CreateOnDisk(owner); })) {
    // Opened anew, or `record` would hold the lock that says that this process lives.
    for_record = File::TryOpen(path_, O_RDWR);
  } else if (!Guarded([&] {
               for_record = File::Anonymous();
               journal_ = Journal::CreateInMemory(for_record, owner);
             })) {
    for_record = File();
    journal_ = Journal::CreateInMemory(for_record, owner);
  }
  // Now, because the folder may be deleted before the first call is selected.
  if (options.selects_calls() || options.trace) BacklogIfRoom();
  record_has_it_ =
      for_record && inbox_.Send({Letter::Kind::kJournal}, path_, for_record.descriptor());
}

void OwnJournal::CreateOnDisk(const JournalOwner& owner) {
  const MembersLock membership = run_.Join();
  const std::string path = run_.OwnJournal();
  journal_ = Journal::Create(path, owner);
  path_ = path;
}

Backlog* OwnJournal::BacklogIfRoom() {
  if (!std::exchange(tried_backlog_, true)) {
    const Shield shield;
    journal_->ReserveBacklog(path_);
  }
  return journal_->backlog();
}

bool OwnJournal::LeaveToRecord(Ending ending, int exit_code) const {
  constexpr int kStatusBits = 0xFF;
  journal_->status().exit_code = exit_code & kStatusBits;
  journal_->status().ending = ending;
  return record_has_it_ && inbox_.Send({Letter::Kind::kEnded});
}

void OwnJournal::Abandon(Ending ending, int exit_code) const {
  if (journal_->status().ending == Ending::kNone) LeaveToRecord(ending, exit_code);
}

void OwnJournal::Close(int exit_code, BundleStore& store, const Options& options) const {
  if (LeaveToRecord(Ending::kInOrder, exit_code) || journal_->status().retired.exchange(1) != 0)
    return;
  Guarded([&] {
    const Retired retired = Retire(*journal_, {}, store, options, SayTrouble);
    if (!retired.bundle.empty()) Say(Format("wrote {}", retired.bundle));
    for (const std::string& line : CoverageLines(retired.account, options)) Say(line);
    run_.Create();
    run_.AddToAccount(retired.account);
  });
  if (!path_.empty()) RemoveJournalFile(path_);
  const std::optional<ClosedRun> closed =
      CloseIfIdle(store, options, {DeathsKnownHere(exit_code), SayTrouble});
  if (closed) SayClosingWords(*closed);
  if (closed && made_out_) rmdir(run_.out().c_str());
}

void RetireJournalBeforeExec() {
  const char* out = std::getenv("GEMMREPRO_OUT");
  const std::string folder = out != nullptr && *out != '\0' ? out : Options().out;
  if (access(folder.c_str(), F_OK) != 0) return;
  const RunFolder run(folder, RunFromEnvironment());
  if (!run.HasOwnFolder()) return;
  const std::string path = run.OwnJournal();
  if (access(path.c_str(), F_OK) != 0) return;
  const Shield shield;
  BundleStore store(run);
  Journal::Attach(File::Open(path, O_RDWR))->status().ending = Ending::kInOrder;
  RetireFile(path, store, CurrentOptions(), DeathsKnownHere(0), SayTrouble);
  CloseIfIdle(store, CurrentOptions(), {DeathsKnownHere(0), SayTrouble});
}

}  // namespace gemmrepro
