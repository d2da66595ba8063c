// Decides which of the calls in one process's log get a bundle, and remembers its last ones.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "replay/exchange/import/lt_log.h"
#include "replay/log/log_bundles.h"
#include "replay/log/logged_machine.h"

namespace gemmrepro {

class LoggedProcess final : LtLogWalker::Listener {
 public:
  // A process that was killed may have been in the middle of a call.
  enum class Exit : uint8_t { kByItself, kUnknown, kKilled };

  LoggedProcess(LogBundles& bundles, LoggedMachine& machine, std::vector<std::string> loaded_files);

  // The next bytes of its log. They may end in the middle of a line.
  void Read(std::string_view bytes);
  // Some bytes were left out, so the next ones may begin in the middle of a line.
  void NoteSkip();
  // Writes the calls that are waiting for a pack.
  void Flush() { bundles_.Flush(part_); }
  // Its log is over, and nothing says that it ended badly.
  void End(Exit exit);
  // The same, for one that failed, or may have. `death` is that of the command.
  void Die(const Death& death);

 private:
  // A call as a bundle holds it.
  struct LoggedCall {
    Event event;
    LogFacts facts;
    std::vector<std::string> notes;
    uint64_t signature_if_selected = 0;
  };

  void ReadLine(std::string_view line);
  void OnLaunch(int64_t thread, std::string_view function, const LogFields& fields) override;
  void OnFailure(LoggedFailure failure) override;
  LoggedCall Completed(Draft draft) const;
  std::optional<LoggedCall> CallOf(LoggedFailure& failure) const;
  void ForgetOlderLaunches();
  // That of cuBLAS or 0, and a sentence on how it is known.
  std::pair<int, const char*> Version() const;
  Incident IncidentOf(unsigned trigger, const LoggedCall& call);
  std::optional<Incident> IncidentOfDeath(const Death& death);
  const std::string& EncodedEnvironment();

  LogBundles& bundles_;
  LoggedMachine& machine_;
  std::vector<std::string> loaded_files_;
  int loaded_version_;
  std::optional<std::string> environment_;
  PartWriter part_;

  LtLogWalker walker_{*this};
  std::string partial_line_;
  bool skips_to_next_line_ = false;

  int64_t gemms_ = 0;
  // The distinct recent launches, each with its latest number, by the fingerprints of their lines.
  std::unordered_map<uint64_t, LoggedCall> launches_;
  bool has_forgotten_launches_ = false;
  // The fingerprint of each thread's last launch.
  std::unordered_map<int64_t, uint64_t> last_launches_;
  // Nothing was launched after it.
  std::optional<Incident> last_failure_;
  Exit exit_ = Exit::kByItself;
  // Of a process that was killed: the calls that had begun, and had no answer.
  std::vector<LoggedCall> cut_off_;
};

}  // namespace gemmrepro
