#include "capture/bundling/bundle_store.h"

#include <unistd.h>

#include <filesystem>

#include "capture/bundling/manifest.h"
#include "core/base/error.h"
#include "proto/write/writer.h"

namespace gemmrepro {
namespace {

// A failure is written by the thread that made the call, which should not wait for long.
constexpr double kLockSecondsForFailure = 2;
constexpr double kLockSecondsForSelected = 30;
// Selected calls leave this much of each cap free, so that a failure seldom has to make room.
constexpr int64_t kBundlesKeptForFailures = 16;
constexpr int64_t kBytesKeptForFailures = kMiB;

int64_t WithReserve(int64_t cap, int64_t kept, Gravity gravity) {
  return gravity == Gravity::kSelected && cap > 2 * kept ? cap - kept : cap;
}

}  // namespace

struct BundleStore::Draft {
  Draft(const RunFolder& run, const Incident& incident)
      : output(run.NewDraft(), incident.operands != nullptr ? 0600 : 0666) {
    BundleWriter writer(output.file(), EncodeManifest(incident));
    for (const OperandData& operand : OperandsToStore(incident))
      writer.AddOperand({operand.bytes.data(), operand.bytes.size()});
    bytes = writer.Finish();
  }

  AtomicFile output;
  int64_t bytes = 0;
};

const Ledger& BundleStore::Read() {
  ledger_.Update();
  return ledger_;
}

std::string BundleStore::PathOf(const Ledger::Listed& bundle) const {
  return std::filesystem::path(run_.out()) / bundle.name;
}

bool BundleStore::HasFileOf(const Ledger::Listed& bundle) const {
  return access(PathOf(bundle).c_str(), F_OK) == 0;
}

void BundleStore::Lose(Counter reason, Counters& counters, int64_t count) const {
  if (count > 0 && counters.Add(reason, count) == count) run_.MarkCutShort();
}

bool BundleStore::IsAtMostBundles(const Options& options, Gravity gravity) const {
  if (options.max_bundles)
    return ledger_.size() >= WithReserve(*options.max_bundles, kBundlesKeptForFailures, gravity);
  const int64_t selected = ledger_.CountOf(Gravity::kSelected);
  return (gravity == Gravity::kSelected ? selected : ledger_.size() - selected) >= kMostFilesOfKind;
}

bool BundleStore::HasBytesFor(int64_t bytes, const Options& options, Gravity gravity) const {
  return ledger_.bytes() + bytes <= WithReserve(options.max_bytes, kBytesKeptForFailures, gravity);
}

// The answer, where the ledger as last read gives one, and nothing is to be written.
std::optional<Stored> BundleStore::Foregone(uint64_t signature, const Options& options,
                                            Gravity gravity, Counters& counters) const {
  if (const Ledger::Listed* known = ledger_.Find(signature)) {
    if (known->gravity < gravity || !HasFileOf(*known)) return std::nullopt;
    return Stored{Stored::Kind::kKnown, PathOf(*known)};
  }
  if (gravity != Gravity::kSelected || !IsAtMostBundles(options, gravity)) return std::nullopt;
  if (options.packs_calls()) return Stored{Stored::Kind::kForPack};
  Lose(Counter::kOverMaxBundles, counters);
  return Stored{Stored::Kind::kLost};
}

void BundleStore::Remove(Ledger::Lock& lock, const Ledger::Listed& bundle,
                         Counters& counters) const {
  if (unlink(PathOf(bundle).c_str()) == 0) counters.Add(Counter::kFilesTakenBack);
  lock.Remove(bundle.signature);
}

bool BundleStore::MakeRoom(Ledger::Lock& lock, int64_t bytes, const Options& options,
                           Gravity gravity, Counters& counters) {
  for (;;) {
    const bool too_many = IsAtMostBundles(options, gravity);
    if (!too_many && HasBytesFor(bytes, options, gravity)) return true;
    Lose(too_many ? Counter::kOverMaxBundles : Counter::kOverMaxBytes, counters);
    // Where failures have a cap to themselves, to remove a selected call would not help.
    const Gravity least = too_many && !options.max_bundles ? Gravity::kRefusal : Gravity::kSelected;
    const Ledger::Listed* lesser = ledger_.NewestOfLeast(least, gravity);
    if (lesser == nullptr || bytes > options.max_bytes) return false;
    Remove(lock, *lesser, counters);
  }
}

// Null if it has no operands, or they cannot be stored. The incident then says why.
std::unique_ptr<BundleStore::Draft> BundleStore::DraftWithOperands(Incident& incident,
                                                                   Gravity gravity) const {
  int64_t bytes = 0;
  for (const OperandData& operand : OperandsToStore(incident)) bytes += std::ssize(operand.bytes);
  if (bytes == 0) return nullptr;
  const Options& options = incident.recorded_with;
  std::string why =
      Format("the run was at its cap of {} (--max-bytes)", RoundBytes(options.max_bytes));
  try {
    if (HasBytesFor(bytes, options, gravity)) return std::make_unique<Draft>(run_, incident);
  } catch (const Error&) {
    why = "writing them failed";
  }
  incident.notes.push_back(Format("Its operands ({}) were left out: {}.", RoundBytes(bytes), why));
  incident.operands = nullptr;
  return nullptr;
}

// An earlier run's bundle is never replaced.
std::string BundleStore::FreeName(const Incident& incident) const {
  const std::string stem = FileStemOf(incident);
  std::string name = stem + std::string(kExtension);
  for (int copy = 2; HasFileOf({.name = name}); ++copy)
    name = Format("{}-{}{}", stem, copy, kExtension);
  return name;
}

// A bundle is listed just before it gets its name, and counts only if its file is there. So a
// writer that is killed leaves neither a second copy nor a claim that keeps another from writing
// it.
Stored BundleStore::Place(Incident& incident, Gravity gravity, Counters& counters) {
  const Options& options = incident.recorded_with;
  const uint64_t signature = SignatureOf(incident);
  if (auto answer = Foregone(signature, options, gravity, counters)) return *answer;
  ledger_.Update();
  if (auto answer = Foregone(signature, options, gravity, counters)) return *answer;
  run_.Create();
  // Operands can take seconds, which is too long to hold the lock.
  std::unique_ptr<Draft> draft = DraftWithOperands(incident, gravity);

  Ledger::Lock lock(
      ledger_, gravity == Gravity::kSelected ? kLockSecondsForSelected : kLockSecondsForFailure);
  if (auto answer = Foregone(signature, options, gravity, counters)) return *answer;
  if (const Ledger::Listed* known = ledger_.Find(signature)) {
    Ledger::Listed graver = *known;
    graver.gravity = gravity;
    if (HasFileOf(graver)) {
      lock.Add(graver);
      return {Stored::Kind::kKnown, PathOf(graver)};
    }
    lock.Remove(signature);
  }
  if (draft && !HasBytesFor(draft->bytes, options, gravity)) {
    incident.notes.emplace_back("Its operands were left out: the run reached --max-bytes.");
    incident.operands = nullptr;
    draft.reset();
  }
  if (!draft) draft = std::make_unique<Draft>(run_, incident);
  if (!MakeRoom(lock, draft->bytes, options, gravity, counters)) return {Stored::Kind::kLost};
  const Ledger::Listed bundle{signature, gravity, draft->bytes, FreeName(incident)};
  bool is_listed = true;
  try {
    lock.Add(bundle);
  } catch (const Error&) {
    is_listed = false;  // The file matters more than the list.
  }
  draft->output.CommitAs(PathOf(bundle));
  if (is_listed) counters.Add(Counter::kFilesWritten);
  return {Stored::Kind::kWritten, PathOf(bundle)};
}

Stored BundleStore::Write(Incident incident, const Options& options, Gravity gravity,
                          Counters& counters) {
  incident.recorded_with = options;
  try {
    return Place(incident, gravity, counters);
  } catch (const Error& error) {
    Lose(Counter::kUnwritable, counters);
    throw Error("cannot write a bundle to {}: {}", run_.out(), error.what());
  }
}

void BundleStore::TakeBack(uint64_t signature, Counters& counters) {
  if (Read().Find(signature) == nullptr) return;
  Ledger::Lock lock(ledger_, kLockSecondsForFailure);
  if (const Ledger::Listed* bundle = ledger_.Find(signature)) Remove(lock, *bundle, counters);
}

}  // namespace gemmrepro
