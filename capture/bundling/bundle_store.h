// Writes a run's single bundles: each once, and within the caps.
#pragma once

#include <string>

#include "capture/bundling/incident.h"
#include "capture/bundling/ledger.h"
#include "capture/bundling/run_folder.h"

namespace gemmrepro {

struct Stored {
  enum class Kind : uint8_t {
    kWritten,
    kKnown,    // The run has it already.
    kForPack,  // The run has all the files of selected calls that it wants.
    kLost,     // A cap has kept it out.
  };

  Kind kind;
  std::string path;  // Of the first two.
};

// For one thread at a time.
class BundleStore {
 public:
  explicit BundleStore(RunFolder run) : run_(std::move(run)), ledger_(run_.LedgerPath()) {}

  const RunFolder& run() const { return run_; }
  // At a cap, bundles that matter less make room. What is written, taken back or lost is added to
  // `counters`. Throws Error if writing fails, which counts as a loss too.
  Stored Write(Incident incident, const Options& options, Gravity gravity, Counters& counters);
  // Removes a bundle that has proved to be a false alarm.
  void TakeBack(uint64_t signature, Counters& counters);
  // Counts bundles that the run will not have, and marks it as cut short.
  void Lose(Counter reason, Counters& counters, int64_t count = 1) const;
  // As it is now.
  const Ledger& Read();
  std::string PathOf(const Ledger::Listed& bundle) const;
  bool HasFileOf(const Ledger::Listed& bundle) const;

 private:
  // A bundle's bytes, in a file that has no name yet.
  struct Draft;

  Stored Place(Incident& incident, Gravity gravity, Counters& counters);
  std::optional<Stored> Foregone(uint64_t signature, const Options& options, Gravity gravity,
                                 Counters& counters) const;
  bool IsAtMostBundles(const Options& options, Gravity gravity) const;
  bool HasBytesFor(int64_t bytes, const Options& options, Gravity gravity) const;
  bool MakeRoom(Ledger::Lock& lock, int64_t bytes, const Options& options, Gravity gravity,
                Counters& counters);
  void Remove(Ledger::Lock& lock, const Ledger::Listed& bundle, Counters& counters) const;
  std::unique_ptr<Draft> DraftWithOperands(Incident& incident, Gravity gravity) const;
  std::string FreeName(const Incident& incident) const;

  RunFolder run_;
  Ledger ledger_;
};

}  // namespace gemmrepro
