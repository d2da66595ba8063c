#include "replay/record/signal_relay.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "capture/bundling/death.h"
#include "core/base/clock.h"
#include "core/base/one_of.h"
#include "replay/record/child.h"

namespace gemmrepro {
namespace {

// A scheduler signals a job's processes one by one, and `timeout` signals `record` and then its
// group. So the witness's copy counts if it comes within this time of `record`'s.
constexpr double kGraceSeconds = 0.05;

// The kernel discards a pending signal that a later one undoes, and so may have the witness's copy.
bool Undoes(int later, int earlier) {
  const auto stops = [](int signal) { return IsOneOf(signal, SIGTSTP, SIGTTIN, SIGTTOU); };
  return (later == SIGCONT && stops(earlier)) || (stops(later) && earlier == SIGCONT);
}

}  // namespace

std::vector<pollfd> SignalRelay::Sources() const {
  return {{signals_.descriptor(), POLLIN}, {witness_.descriptor(), POLLIN}};
}

std::optional<int> SignalRelay::MillisecondsToWait() const {
  if (received_.empty()) return std::nullopt;
  const double seconds = received_.front().since + kGraceSeconds - Now();
  return std::max(static_cast<int>(std::ceil(1000 * seconds)), 0);
}

void SignalRelay::NoteWitnessed(const std::vector<SeenSignal>& signals) {
  for (const SeenSignal& seen : signals) witnessed_.push_back({seen, Now()});
}

bool SignalRelay::Take() {
  const double now = Now();
  bool asks_to_stop = false;
  NoteWitnessed(witness_.Collect());
  for (signalfd_siginfo info{}; read(signals_.descriptor(), &info, sizeof(info)) > 0;) {
    const SeenSignal seen{static_cast<int>(info.ssi_signo), static_cast<pid_t>(info.ssi_pid)};
    const bool is_news_of_child = seen.signal == SIGCHLD && info.ssi_code > 0;
    const bool is_our_own = seen.sender == getpid() || seen.sender == witness_.pid();
    has_news_of_child_ |= seen.signal == SIGCHLD;
    if (is_news_of_child || is_our_own) continue;
    std::erase_if(received_,
                  [&](const Held& held) { return Undoes(seen.signal, held.seen.signal); });
    received_.push_back(
        {seen, now, info.ssi_code == SI_QUEUE ? std::optional(info.ssi_ptr) : std::nullopt});
    asks_to_stop |= AsksToStop(seen.signal);
  }
  // What only the witness got must not hide a later signal.
  const double oldest = received_.empty() ? now : received_.front().since;
  std::erase_if(witnessed_, [&](const Held& held) { return held.since < oldest - kGraceSeconds; });
  return asks_to_stop;
}

// Real-time signals queue, and are matched one for one. Others that come together count as one.
bool SignalRelay::WasWitnessed(const Held& held) {
  const auto copy = std::ranges::find(witnessed_, held.seen, &Held::seen);
  if (copy == witnessed_.end()) return false;
  if (held.seen.signal >= SIGRTMIN) witnessed_.erase(copy);
  return true;
}

void SignalRelay::Deliver(const Held& held, bool witnessed) const {
  const auto [signal, sender] = held.seen;
  if (witnessed) {
    // With no `record` the command would have led this group, and so could not have left it.
    const pid_t its_group = getpgid(child_);
    if (getpgrp() == getpid() && its_group == child_) kill(-its_group, signal);
    return;
  }
  // What the command sends to its parent is meant for ours.
  const pid_t target = sender == child_ ? getppid() : child_;
  if (target <= 0) return;
  if (held.value)
    sigqueue(target, signal, {.sival_ptr = reinterpret_cast<void*>(*held.value)});
  else
    kill(target, signal);
}

void SignalRelay::PassOn() {
  if (MillisecondsToWait() != 0) return;
  NoteWitnessed(witness_.CollectAll());
  for (; MillisecondsToWait() == 0; received_.pop_front())
    Deliver(received_.front(), WasWitnessed(received_.front()));
}

void SignalRelay::StopLikeCommand(int signal) const {
  if (witness_.descriptor() < 0 && signal == SIGSTOP) return;  // Nobody might ever wake it.
  witness_.WakeWithCommand();
  RaiseUnblocked(signal);
  witness_.StopWaking();
}

}  // namespace gemmrepro
