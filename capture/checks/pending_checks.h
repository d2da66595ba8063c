// The checks that are queued on the GPU, until their findings have arrived. Safe from any thread.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <optional>

#include "capture/checks/live_check.h"
#include "capture/journal/event.h"
#include "capture/journal/timeline_log.h"

namespace gemmrepro {

struct PendingCheck {
  Event event;
  const Cublas* cublas = nullptr;
  CheckContext* context = nullptr;
  int64_t group = 0;
  bool is_known_wrong = false;  // By its test, for which it is counted already.
  // Where the event's call is the guard's replacement: the key of the call that it stands in for.
  std::optional<uint64_t> replaces;
  QueuedCheck queued;
  std::shared_ptr<const Company> company;
  int64_t queued_at_ms = 0;
  LiveFindings findings;  // Once it has finished.
};

class PendingChecks {
 public:
  // It leaves a margin for the other threads that have just asked.
  bool has_room() const { return count_.load(std::memory_order_relaxed) < kSlots / 2; }
  // `queue` is given the place for the findings, as the context's jobs see it.
  void Add(const CheckContext& context, const std::function<PendingCheck(LiveReport*)>& queue);

  bool empty() const { return count_.load(std::memory_order_relaxed) == 0; }
  // Those that have finished, and that were queued no later than that. Unless `thoroughly`, it
  // stops at the first that has not.
  std::list<PendingCheck> TakeFinished(bool thoroughly, int64_t queued_by_ms = INT64_MAX);
  // Waits a bounded time for the checks of one GEMM, or for all with 0, and frees their memory.
  void Await(int64_t sequence);

 private:
  // Half of them are more than the launch queues of a few streams hold.
  static constexpr size_t kSlots = 1024;

  LiveReport& ReportIn(size_t slot) const {
    return reinterpret_cast<LiveReport*>(board_->data())[slot];
  }
  bool IsReady(size_t slot) const;

  std::atomic<size_t> count_ = 0;
  std::mutex mutex_;
  std::optional<MappedBlock> board_;
  std::vector<size_t> free_slots_;
  std::list<std::pair<size_t, PendingCheck>> checks_;
};

}  // namespace gemmrepro
