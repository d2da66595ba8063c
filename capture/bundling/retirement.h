// The end of a journal, and of a run: what they still owe is written, and the rest is added up.
#pragma once

#include <functional>

#include "capture/bundling/account.h"
#include "capture/bundling/bundle_store.h"
#include "capture/bundling/death.h"
#include "capture/bundling/pack_merger.h"

namespace gemmrepro {

// Takes one line for the user.
using Complain = std::function<void(std::string_view)>;

// Says how the process of a journal ended. With no answer, the journal is left where it is.
using DeathOf = std::function<std::optional<Death>(const Journal&)>;

struct Retired {
  Account account;
  std::string bundle;  // That of its death, if this wrote one.
  // Its death's bundle could not be written, so the journal is the sole evidence, and must stay.
  bool is_still_needed = false;
};

// For the journal of a process that has ended, or is this one and ending. Writes its backlog and
// the bundle of its death. It neither removes the journal nor stores the account.
Retired Retire(const Journal& journal, const Death& death, BundleStore& store,
               const Options& options, const Complain& complain);
// Does all of that for the journal at `path`, and returns the bundle's path or nothing.
std::string RetireFile(const std::string& path, BundleStore& store, const Options& options,
                       const DeathOf& death_of, const Complain& complain);

struct ClosedRun {
  Account account;  // Of all its processes.
  std::vector<Ledger::Listed> bundles;
  std::vector<std::string> recovered;  // The bundles of deaths that nobody had seen.
  Packs packs;
};

struct Closer {
  DeathOf death_of;
  Complain complain;
  const Account* of_recorder = nullptr;  // As for AccountOfRun().
  // What else is to be done before the run counts as over.
  std::function<void(const ClosedRun&)> finish;
};

// If nobody else is in the run: retires the journals that are left, makes the packs, says in the
// output folder what was lost, and removes the hidden one.
std::optional<ClosedRun> CloseIfIdle(BundleStore& store, const Options& options,
                                     const Closer& closer);

}  // namespace gemmrepro
