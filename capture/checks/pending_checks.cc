#include "capture/checks/pending_checks.h"

#include <unistd.h>

#include "core/base/clock.h"

namespace gemmrepro {

void PendingChecks::Add(const CheckContext& context,
                        const std::function<PendingCheck(LiveReport*)>& queue) {
  std::unique_lock lock(mutex_);
  if (!board_) {
    board_.emplace(kSlots * sizeof(LiveReport));
    for (size_t slot = 0; slot < kSlots; ++slot) free_slots_.push_back(slot);
  }
  if (free_slots_.empty()) throw Error("too many checks are under way");
  auto* reports = reinterpret_cast<LiveReport*>(board_->For(context));
  const size_t slot = free_slots_.back();
  free_slots_.pop_back();
  ReportIn(slot) = {};
  lock.unlock();
  PendingCheck check = queue(reports + slot);
  check.queued_at_ms = CoarseMilliseconds();
  lock.lock();
  checks_.emplace_back(slot, std::move(check));
  count_ = checks_.size();
}

bool PendingChecks::IsReady(size_t slot) const {
  return std::atomic_ref(ReportIn(slot).is_ready).load(std::memory_order_acquire) != 0;
}

std::list<PendingCheck> PendingChecks::TakeFinished(bool thoroughly, int64_t queued_by_ms) {
  std::list<PendingCheck> finished;
  const std::lock_guard lock(mutex_);
  // A stream that is held up must not keep the others' slots for ever.
  thoroughly |= checks_.size() > kSlots / 4;
  for (auto one = checks_.begin(); one != checks_.end();) {
    auto& [slot, check] = *one;
    if (!IsReady(slot) || check.queued_at_ms > queued_by_ms) {
      if (!thoroughly) break;
      ++one;
      continue;
    }
    check.findings = ReportIn(slot).findings;
    check.queued.memory.reset();
    free_slots_.push_back(slot);
    finished.push_back(std::move(check));
    one = checks_.erase(one);
  }
  count_ = checks_.size();
  return finished;
}

void PendingChecks::Await(int64_t sequence) {
  constexpr double kLongestWaitSeconds = 2;
  const auto have_finished = [&] {
    const std::lock_guard lock(mutex_);
    bool all = true;
    for (auto& [slot, check] : checks_) {
      if (IsReady(slot))
        check.queued.memory.reset();
      else
        all &= sequence != 0 && check.event.observed.sequence != sequence;
    }
    return all;
  };
  for (const double start = Now(); !have_finished() && Now() - start < kLongestWaitSeconds;)
    usleep(100);
}

}  // namespace gemmrepro
