// Makes `record` stand for its command: each signal that was meant for the job reaches it once, and
// `record` stops when the command does.
#pragma once

#include <poll.h>

#include <deque>
#include <optional>
#include <vector>

#include "replay/record/witness.h"

namespace gemmrepro {

class SignalRelay {
 public:
  SignalRelay(pid_t child, Witness& witness) : child_(child), witness_(witness) {}

  // Take() and PassOn() are due when one of these is readable, or after that time.
  std::vector<pollfd> Sources() const;
  std::optional<int> MillisecondsToWait() const;
  // Takes in new signals, and returns whether one of them asks the job to stop.
  bool Take();
  // Whether Take() has met a SIGCHLD since this was last asked.
  bool TakeNewsOfChild() { return std::exchange(has_news_of_child_, false); }
  // Passes on those that have waited long enough to be sure of.
  void PassOn();
  // Stops this process, as the command was stopped, so that a shell sees the job stop.
  void StopLikeCommand(int signal) const;

 private:
  struct Held {
    SeenSignal seen;
    double since = 0;
    std::optional<uint64_t> value;  // Of one that was sent with sigqueue.
  };

  void NoteWitnessed(const std::vector<SeenSignal>& signals);
  bool WasWitnessed(const Held& held);
  void Deliver(const Held& held, bool witnessed) const;

  pid_t child_;
  Witness& witness_;
  File signals_ = OpenSignalFile();
  bool has_news_of_child_ = false;
  std::deque<Held> received_;
  std::deque<Held> witnessed_;
};

}  // namespace gemmrepro
