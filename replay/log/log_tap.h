// `record --log`: sees a command's calls through cuBLASLt's own log, which needs no hooks.
#pragma once

#include <list>

#include "core/base/error.h"
#include "replay/log/log_files.h"
#include "replay/log/logged_process.h"
#include "replay/record/tap.h"

namespace gemmrepro {

// The refusal of an option, named without its dashes.
Error NeedsHooks(std::string_view option);

class LogTap final : public Tap {
 public:
  // Throws Error for an option that needs hooks, and if the user has a log of their own.
  LogTap(const RunFolder& run, const Options& options, Complain warn);

  Variables variables() const override;
  void Begin() override { machine_.StartLooking(); }
  int Read() override;
  Account Finish(int command_pid, const Death& of_command) override;
  int64_t CountLive() const override { return live_; }
  void Inherit() override { folder_.DiscardUntilUnused(); }

 private:
  struct Source {
    std::optional<LogFile> file;  // Until it has no writer, and all of it is read.
    int pid = 0;
    std::unique_ptr<LoggedProcess> process;
    int64_t last_seen_running = 0;  // In ticks since the boot.
  };

  void TakeNewFiles();
  void Dismiss(const Source& source);
  void SkipExcess();
  // Returns how many bytes there were, which is at most one buffer.
  size_t ReadSome(Source& source);
  bool ReadAllSources();
  void ReadRest(Source& source);

  LogBundles bundles_;
  LoggedMachine machine_;
  LogFolder folder_;
  std::list<Source> open_;
  // They are suspects if the command fails. One is dismissed when another process starts after it,
  // since a script that goes on has not failed there.
  std::list<Source> ended_;
  int64_t dismissed_ = 0;
  std::vector<char> buffer_;
  double flushed_at_ = 0;
  bool disk_is_full_ = false;
  int64_t live_ = 0;
};

}  // namespace gemmrepro
