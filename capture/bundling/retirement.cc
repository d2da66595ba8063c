#include "capture/bundling/retirement.h"

#include <fcntl.h>

#include <algorithm>

#include "capture/bundling/selected_writer.h"
#include "capture/journal/journal_file.h"
#include "core/base/error.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {
namespace {

// The signature of a fault whose bundle has been deleted, or 0. The journal can give it another.
uint64_t TakeDeletedFault(JournalStatus& status, BundleStore& store) {
  if (status.reported_fault == 0) return 0;
  const Ledger::Listed* bundle = store.Read().Find(status.reported_fault);
  const bool stands = bundle != nullptr && store.HasFileOf(*bundle);
  return stands ? 0 : status.reported_fault.exchange(0);
}

// `fatal` is the signature of the failure that ended the process, or 0. It stands for `replaced`.
void AddTallies(const Journal& journal, const Death& death, uint64_t fatal, uint64_t replaced,
                Account& account) {
  const bool failed = EndedBadly(journal.status(), death);
  for (const Occurrences& tally : journal.tallies().All()) {
    if (fatal != 0 && tally.signature == replaced && replaced != fatal) continue;
    const bool is_fault = tally.trigger == field::Trigger::TRIGGER_DEVICE_FAULT;
    account.See(tally, journal.owner().known_rank(), is_fault ? failed : tally.signature == fatal);
  }
}

// Returns the bundle's path if it is new.
std::string WriteFatal(Incident incident, const Journal& journal, BundleStore& store,
                       const Options& options) {
  Counters& counters = journal.counters();
  const uint64_t signature = SignatureOf(incident);
  const bool was_seen = journal.tallies().CountAsFatal(signature, incident.trigger);
  const Counter cap =
      counters[Counter::kOverMaxBundles] > 0 ? Counter::kOverMaxBundles : Counter::kOverMaxBytes;
  const bool met_cap = counters[cap] > 0;
  Stored stored = store.Write(std::move(incident), options, Gravity::kFatal, counters);
  if (stored.kind != Stored::Kind::kWritten) return "";
  // A refusal that the cap had kept out has proved fatal, and is no longer lost.
  if (was_seen && met_cap) counters.Add(cap, -1);
  return std::move(stored.path);
}

void AddCounts(const Journal& journal, Account& account) {
  account.Add(journal.counters());
  account.Add(Counter::kProcesses, journal.status().called_cublas != 0 ? 1 : 0);
  account.Add(Counter::kGemms, journal.calls());
  account.Add(Counter::kGemmsInGraphs, journal.calls_in_graphs());
  for (size_t i = 0; i < kEntries.size(); ++i) {
    const int64_t count = journal.uncaptured(static_cast<Entry>(i));
    if (count > 0) account.Note("uncaptured", kEntries[i].symbol, count);
  }
}

// What the processes say that they stored, and is not there.
int64_t CountDeleted(const ClosedRun& run, const BundleStore& store) {
  const int64_t files = std::ranges::count_if(
      run.bundles, [&](const Ledger::Listed& bundle) { return store.HasFileOf(bundle); });
  const Account& account = run.account;
  const int64_t kept = account[Counter::kFilesWritten] - account[Counter::kFilesTakenBack];
  return std::max<int64_t>(kept - files, 0) +
         std::max<int64_t>(account[Counter::kCallsPacked] - run.packs.calls_in_parts, 0);
}

}  // namespace

Retired Retire(const Journal& journal, const Death& death, BundleStore& store,
               const Options& options, const Complain& complain) {
  Retired retired;
  JournalStatus& status = journal.status();
  const uint64_t deleted_fault = TakeDeletedFault(status, store);
  const bool succeeded =
      status.ending == Ending::kInOrder && status.exit_code == 0 && deleted_fault == 0;
  std::optional<Incident> incident;
  if (!succeeded && !death.was_reported_as_hang) incident = IncidentOf(*journal.Copy(), death);
  const uint64_t fatal = incident ? SignatureOf(*incident) : 0;
  if (incident) {
    if (HasCallInFlight(incident->events)) retired.account.Add(Counter::kStopsInsideCublas, 1);
    try {
      retired.bundle = WriteFatal(std::move(*incident), journal, store, options);
    } catch (const Error& error) {
      retired.is_still_needed = status.ending != Ending::kInOrder;
      complain(error.what());
    }
  }
  SelectedWriter writer(store.run(), journal);
  writer.Drain(options);
  if (!writer.trouble().empty()) complain(writer.trouble());
  try {
    if (Backlog* backlog = journal.backlog()) backlog->trace.WriteInto(store.run().out());
  } catch (const Error& error) {
    complain(error.what());
  }
  AddTallies(journal, death, fatal, deleted_fault, retired.account);
  AddCounts(journal, retired.account);
  return retired;
}

std::string RetireFile(const std::string& path, BundleStore& store, const Options& options,
                       const DeathOf& death_of, const Complain& complain) {
  try {
    const File file = File::Open(path, O_RDWR | O_NONBLOCK);
    // A process that was killed while it made its journal had made no call yet.
    if (file.ReadAt(0, 1).find_first_not_of('\0') == std::string::npos) {
      RemoveJournalFile(path);
      return "";
    }
    const std::unique_ptr<Journal> journal = Journal::Attach(file);
    const std::optional<Death> death = death_of(*journal);
    if (!death) return "";
    const Retired retired = Retire(*journal, *death, store, options, complain);
    if (!retired.is_still_needed) RemoveJournalFile(path);
    store.run().Create();
    if (journal->status().retired.exchange(1) == 0) store.run().AddToAccount(retired.account);
    return retired.bundle;
  } catch (const Error& error) {
    complain(Format("{}: {}", path, error.what()));
    return "";
  }
}

std::optional<ClosedRun> CloseIfIdle(BundleStore& store, const Options& options,
                                     const Closer& closer) {
  const RunFolder& folder = store.run();
  MembersLock taken = folder.TakeIfIdle();
  if (!taken) return std::nullopt;
  ClosedRun run;
  for (const std::string& path : folder.AllFiles(RunFolder::kJournal)) {
    std::string bundle = RetireFile(path, store, options, closer.death_of, closer.complain);
    if (!bundle.empty()) run.recovered.push_back(std::move(bundle));
  }
  Counters lost;
  run.account = folder.AccountOfRun(closer.of_recorder);
  run.bundles = store.Read().All();
  run.packs = MergeParts(store, options, lost);
  lost.Add(Counter::kDeleted, CountDeleted(run, store));
  run.account.Add(lost);
  for (const Loss& loss : LossesOf(run.account)) folder.MarkCutShort(loss.text + "\n");
  if (closer.finish) closer.finish(run);
  folder.Remove(std::move(taken));
  return run;
}

}  // namespace gemmrepro
