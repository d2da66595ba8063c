#pragma once

#include <optional>
#include <string>
#include <vector>

#include "capture/bundling/recovery.h"
#include "replay/record/child.h"
#include "replay/dump/culprit.h"

namespace gemmrepro {

// One run of a command under the capture library, from the outside.
class Recording {
 public:
  // Throws Error for a bad option. `options` are by their names in OptionTable().
  explicit Recording(const std::vector<std::pair<std::string, std::string>>& options);

  // Returns the wait status, once every journal that the command left has been dealt with.
  // With `culprit`, a device fault ends the command, and its bundle names the kernel.
  int Run(const std::vector<std::string>& command, bool culprit = false);
  // This recording's bundles, in order. Each now holds how often its failure occurred.
  std::vector<std::string> Bundles();
  // What the processes noted under a key, with how often.
  std::vector<std::pair<std::string, int64_t>> Noted(std::string_view key);
  // Removes what is left of the run but for its bundles.
  void CleanUp() const { run_.RemoveIfIdle(made_out_); }

  // Whether the processes could leave anything in the folder at all.
  bool writable() const { return writable_; }
  const std::vector<Culprit>& culprits() const { return culprits_; }
  const Options& options() const { return options_; }

 private:
  void Recover(const std::string& path, const Death& death);
  void WatchForHang();
  void NameCulprit(const std::string& path) const;

  Options options_;
  Variables variables_;
  RunIdentity identity_;
  RunFolder run_;
  std::vector<Culprit> culprits_;
  bool made_out_;
  bool writable_ = false;
  std::map<std::string, std::pair<int64_t, int>> progress_;
};

// Turns every orphaned journal under `out` into a bundle, and returns the bundles' paths.
std::vector<std::string> RecoverOrphans(const std::string& out);

}  // namespace gemmrepro
