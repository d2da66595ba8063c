// A signal does not say whether it was sent to one process or to its whole group. `record` has to
// pass on the first kind, and not the second, which the command has had already. So it keeps a
// silent second process in the group. What reaches that one too was not meant for `record` alone.
//
// The witness is also the heir: it tidies up if `record` is killed, or ends before its processes.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file.h"

namespace gemmrepro {

struct SeenSignal {
  int signal = 0;
  pid_t sender = 0;  // 0 for the kernel.

  bool operator==(const SeenSignal&) const = default;
};

// Takes all signals, which must be blocked.
File OpenSignalFile();

// What `record` leaves to the witness.
enum class Legacy : uint8_t {
  kKilledCommand,  // `record` was killed, and took the command with it.
  kProcesses,
  kStoppingProcesses,  // They were told to stop, and may yet prove to hang.
};

class Witness {
 public:
  // `inherit` runs in the witness, once `record` is gone.
  Witness(const std::vector<std::string>& command, pid_t child,
          const std::function<void(Legacy)>& inherit);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  pid_t pid() const { return pid_; }
  // Readable when there is something to collect. Negative if there is no witness.
  int descriptor() const { return line_.descriptor(); }
  // The signals that it has reported since the last time.
  std::vector<SeenSignal> Collect();
  // The same, once it has caught up with all that was sent to it.
  std::vector<SeenSignal> CollectAll();
  // This process is about to stop because the command has. It is woken if the command goes on.
  void WakeWithCommand() const;
  void StopWaking() const;
  // Leaves it to inherit. Otherwise it ends with this object.
  void Bequeath(Legacy legacy);

 private:
  // Returns whether the witness has answered a question.
  bool Receive(std::vector<SeenSignal>& seen);

  pid_t pid_ = -1;
  File line_;
};

}  // namespace gemmrepro
