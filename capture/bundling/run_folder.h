// What the processes of one run share: a hidden folder beside the bundles, with their journals and
// a ledger. The ledger makes one bundle of a failure that many ranks see, and enforces the caps.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "capture/bundling/incident.h"
#include "capture/bundling/ledger.h"
#include "capture/bundling/run_identity.h"
#include "capture/options/options.h"
#include "core/base/file.h"

namespace gemmrepro {

class RunFolder {
 public:
  static constexpr std::string_view kPrefix = ".run-";

  RunFolder(const std::string& out, const RunIdentity& identity);

  const std::string& out() const { return out_; }
  // Makes the folders. Throws Error where it cannot.
  void Create() const;
  // Where this process's journal belongs. It is the same after an exec.
  std::string OwnJournal() const;
  std::vector<std::string> Journals() const;

  // Returns the bundle's path, or nothing if the run has it already or is at its cap.
  // `again` writes one whose first writer died at it.
  std::optional<std::string> Write(Incident incident, const Options& options, bool again = false);
  void AddOccurrences(uint64_t signature, int64_t count, std::optional<int> rank) const;
  void AddFact(std::string_view key, std::string_view value, int64_t count = 1) const;
  const RunLedger& Read();
  // Removes the hidden folder, and `out` if it is then empty, unless a journal is left or another
  // `record` that noted the fact "recorder started" has yet to call this.
  void RemoveIfIdle(bool out_too) const;

 private:
  File Lock() const;
  bool LeaveAsLastRecorder() const;
  void Append(const std::string& line) const;
  std::optional<std::string> Claim(Incident& incident, const Options& options, bool again);

  std::string out_;
  std::string folder_;
  uint64_t recorder_;
  RunLedger ledger_;
  int64_t read_to_ = 0;
};

}  // namespace gemmrepro
