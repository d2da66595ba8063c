#include "replay/record/journal_keeper.h"

#include <fcntl.h>

#include <algorithm>

#include "capture/journal/journal_file.h"
#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/one_of.h"

namespace gemmrepro {

bool DiedEarlier(const Journal& journal) {
  constexpr int64_t kManyHeartbeatsMs = 3000;
  const int64_t heartbeat = journal.status().heartbeat_ms;
  return heartbeat > 0 && CoarseMilliseconds() - heartbeat > kManyHeartbeatsMs;
}

bool JournalKeeper::Kept::IsLive() const {
  return journal->status().ending == Ending::kNone && IsJournalLive(path, journal.get());
}

void JournalKeeper::Kept::NoteStopSignal() {
  if (!death && (IsLive() || !DiedEarlier(*journal))) watch.NoteStopSignal();
}

void JournalKeeper::Receive(const Delivery& delivery) {
  const Letter& letter = delivery.letter;
  using enum Letter::Kind;
  if (letter.kind == kJournal) Keep(delivery.file, delivery.text);
  if (letter.kind == kEnded) RetireEnded();
  if (letter.kind == kChildKilled) NoteKilled(letter.pid, letter.signal);
  if (letter.kind == kStopRequest) NoteStopRequest(letter.pid);
  if (letter.kind == kSay) warn_(delivery.text);
}

void JournalKeeper::Keep(const File& file, const std::string& path) {
  std::unique_ptr<Journal> journal;
  try {
    journal = Journal::Attach(file);
  } catch (const Error&) {
    return;  // Whoever closes the run deals with a file that is no journal.
  }
  const auto is_it = [&](const Kept& kept) {
    return kept.journal->owner().token == journal->owner().token;
  };
  if (std::ranges::any_of(kept_, is_it)) return;
  // A process makes a second journal only when it has become another program.
  kept_.remove_if([&](Kept& earlier) {
    if (earlier.journal->owner().process != journal->owner().process) return false;
    earlier.path.clear();
    earlier.journal->status().ending = Ending::kInOrder;
    RetireOne(earlier, {});
    return true;
  });
  kept_.push_back({path, std::move(journal)});
}

void JournalKeeper::KeepAllInFolder() {
  for (const std::string& path : store_.run().OwnFiles(RunFolder::kJournal)) {
    if (const File file = File::TryOpen(path, O_RDWR | O_NONBLOCK)) Keep(file, path);
  }
}

void JournalKeeper::RetireOne(Kept& kept, Death death) {
  const Journal& journal = *kept.journal;
  if (kept.watch.LookBack() == HangWatch::News::kGoesOnAfterAll) WithdrawHang(kept);
  if (journal.status().retired.exchange(1) != 0) return;
  death.told_to_stop = kept.watch.was_told_to_stop();
  death.was_reported_as_hang = kept.hang.has_value();
  const Retired retired = Retire(journal, death, store_, options_, warn_);
  account_.Add(retired.account);
  if (kept.hang) {
    account_.See(*kept.hang, journal.owner().known_rank(), true);
    account_.Add(Counter::kStopsInsideCublas, kept.hangs_in_call ? 1 : 0);
  }
  if (kept.path.empty()) return;
  if (retired.is_still_needed)
    warn_(Format("`gemmrepro record --recover {}` tries again", PathWord(store_.run().out())));
  else
    RemoveJournalFile(kept.path);
}

void JournalKeeper::RetireEnded() {
  kept_.remove_if([&](Kept& kept) {
    // What an exit from a crash handler deserves depends on how the command ends.
    if (!IsOneOf(kept.journal->status().ending.load(), Ending::kInOrder, Ending::kInHandler))
      return false;
    RetireOne(kept, {});
    return true;
  });
}

void JournalKeeper::NoteKilled(int pid, int signal) {
  // A death outside cuBLAS gets a bundle only if the command fails, so its journal is kept until
  // then. A command that goes on through this many such deaths expects them.
  constexpr int64_t kMostKeptDead = 64;
  const auto killed = std::ranges::find_if(kept_, [&](const Kept& kept) {
    return kept.journal->owner().process.pid == pid && !kept.death && !kept.IsLive();
  });
  if (killed == kept_.end()) return;
  killed->journal->status().killed_by = signal;  // In case `record` is killed next.
  killed->death = {.signal = signal, .is_own = true};
  const auto is_dead = [](const Kept& kept) { return kept.death.has_value(); };
  const bool can_wait =
      IsViolent(signal) && (expects_dumps_ || !HasCallInFlight(killed->journal->Copy()->Events()));
  if (can_wait && std::ranges::count_if(kept_, is_dead) <= kMostKeptDead) return;
  const auto due = can_wait ? std::ranges::find_if(kept_, is_dead) : killed;
  due->death->command_succeeded = true;
  RetireOne(*due, *due->death);
  kept_.erase(due);
}

void JournalKeeper::NoteStopSignal() {
  KeepAllInFolder();
  for (Kept& kept : kept_) kept.NoteStopSignal();
}

void JournalKeeper::NoteStopRequest(int pid) {
  for (Kept& kept : kept_) {
    const JournalOwner owner = kept.journal->owner();
    if (IsOneOf(pid, owner.process.pid, -owner.group)) kept.NoteStopSignal();
  }
}

bool JournalKeeper::watches_for_hangs() const {
  return std::ranges::any_of(kept_, [](const Kept& kept) { return kept.watch.needs_looks(); });
}

void JournalKeeper::ReportHang(Kept& kept) {
  std::optional<Incident> incident = IncidentOfHang(*kept.journal->Copy());
  if (!incident) return;
  kept.hang = {SignatureOf(*incident), incident->trigger, 1};
  kept.hangs_in_call = HasCallInFlight(incident->events);
  const Stored stored =
      store_.Write(std::move(*incident), options_, Gravity::kFatal, kept.journal->counters());
  if (!stored.path.empty())
    warn_(Format("the program seems to hang; its last calls are in {}", stored.path));
}

void JournalKeeper::WithdrawHang(Kept& kept) {
  const std::optional<Occurrences> hang = std::exchange(kept.hang, std::nullopt);
  const auto shares_it = [&](const Kept& other) {
    return other.hang && other.hang->signature == hang->signature;
  };
  if (!hang || std::ranges::any_of(kept_, shares_it) ||
      account_.findings().contains(hang->signature))
    return;
  store_.TakeBack(hang->signature, kept.journal->counters());
  warn_("it was only slow, and has gone on; the bundle of its hang is withdrawn");
}

void JournalKeeper::WatchForHangs() {
  for (Kept& kept : kept_) {
    const HangWatch::News news = kept.watch.needs_looks() ? kept.watch.Look()  //
                                                          : HangWatch::News::kNone;
    if (news == HangWatch::News::kHangs) ReportHang(kept);
    if (news == HangWatch::News::kGoesOnAfterAll) WithdrawHang(kept);
  }
}

int64_t JournalKeeper::CountLive() const { return std::ranges::count_if(kept_, &Kept::IsLive); }

Account JournalKeeper::FindingsOfLive() const {
  Account account;
  for (const Kept& kept : kept_) {
    const std::optional<int> rank = kept.journal->owner().known_rank();
    for (const Occurrences& tally : kept.journal->tallies().All()) account.See(tally, rank, false);
    if (kept.hang) account.See(*kept.hang, rank, true);
  }
  return account;
}

void JournalKeeper::RetireAllDead(const JudgeDeath& judge) {
  kept_.remove_if([&](Kept& kept) {
    if (kept.IsLive()) return false;
    RetireOne(kept, judge(*kept.journal, kept.death));
    return true;
  });
}

}  // namespace gemmrepro
