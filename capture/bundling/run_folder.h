// What the processes of one run share: a hidden folder beside the bundles, with their journals and
// a ledger. The ledger makes one bundle of a failure that many ranks see, and enforces the caps.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "capture/bundling/incident.h"
#include "capture/options/options.h"
#include "core/base/file.h"

namespace gemmrepro {

// `record` passes "<run id>:<its own token>" to its program in this variable.
inline constexpr const char* kRunVariable = "GEMMREPRO_RUN";

struct RunIdentity {
  std::string id;
  uint64_t recorder = 0;
};

// The job that a launcher says this rank belongs to.
std::optional<std::string> LauncherJobId();
// Without `record` and without a launcher, a process group is a run.
RunIdentity RunFromEnvironment();

struct RunLedger {
  struct Written {
    std::string name;
    uint64_t recorder = 0;
    int64_t bytes = 0;
    bool done = false;
    int64_t occurrences = 0;
    std::set<int> ranks;
  };

  std::map<uint64_t, Written> bundles;
  std::vector<uint64_t> order;
  int64_t bytes = 0;
  // Facts about processes, as "<recorder> <key> <value>", with how often each was noted.
  std::map<std::string, int64_t> facts;
};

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
  void Apply(std::string_view line);

  std::string out_;
  std::string folder_;
  uint64_t recorder_;
  RunLedger ledger_;
  int64_t read_to_ = 0;
};

}  // namespace gemmrepro
