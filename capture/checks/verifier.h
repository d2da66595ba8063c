// --verify: which calls to check, and whether a suspicion is worth a bundle.
#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "capture/bundling/incident.h"
#include "core/base/clock.h"
#include "core/cuda/device_executor.h"
#include "core/run/launcher.h"

namespace gemmrepro {

class Verifier {
 public:
  enum class Turn : uint8_t { kSkip, kFirst, kRepeat };

  explicit Verifier(Counters& counters) : counters_(counters) {}

  // `budget` is the share of the time so far that checks of repeats may have taken.
  Turn Decide(uint64_t signature, double budget);
  // The same for a call that has had its first turn: whether Decide() would give it another.
  bool HasBudget(double budget);
  void Account(Turn turn, double seconds, bool judged);

  // Makes the call again, with exact data in memory of its own, if `seen` is suspicious. Returns
  // an incident, with only its trigger, judgements and notes, if the result was really wrong.
  std::optional<Incident> Confirm(Launcher& launcher, const Kernels* kernels, const Call& call,
                                  uint64_t signature, const Judgement& seen);

 private:
  // Of each distinct call: it was seen, a suspicion of it proved false, or it has its bundle.
  enum class CallState : uint8_t { kChecked, kCleared, kReported };

  bool EarnBudget(double budget);  // With the lock held.

  Counters& counters_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, CallState> states_;
  double last_call_ = Now();
  // The program's own time between calls, of which the budget is a share.
  double busy_seconds_ = 0;
  double spent_on_repeats_ = 0;
};

}  // namespace gemmrepro
