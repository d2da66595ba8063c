// Most calls of a job are the very ones that it made a moment ago. Such a repeat is journaled as a
// reference to the earlier call's record, which takes one cache line in place of twenty.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "capture/journal/names.h"
#include "core/call/entries.h"

namespace gemmrepro {

struct Repeat {
  int64_t sequence = 0;
  uint64_t record = 0;  // Its place in the order of the journal's records.
  Origin origin;
};

// A repeated call that has not returned. Of a heuristic query, nothing else is journaled.
struct RepeatInFlight {
  Entry entry;
  int thread = 0;
  int64_t sequence = 0;
  int64_t began_ms = 0;
};

// Lock-free, and safe from any thread.
class Repeats {
 public:
  static constexpr size_t kSlots = 1024;

  // One that follows its exact like takes that one's place, so a tight loop pushes nothing out.
  void Add(const Repeat& repeat);
  void Enter(const RepeatInFlight& call);
  void Leave(int thread) {
    in_flight_[thread % kThreads].entry.store(0, std::memory_order_release);
  }

  std::vector<Repeat> All() const;
  std::vector<RepeatInFlight> InFlight() const;
  bool has_overwritten() const { return count_ > kSlots; }

 private:
  static constexpr size_t kThreads = 64;

  struct Slot {
    std::atomic<int64_t> sequence;  // 0 while the rest is being written.
    std::atomic<uint64_t> record;
    std::array<std::atomic<uint64_t>, 2> origin;
  };

  struct ThreadSlot {
    std::atomic<uint32_t> entry;  // The Entry plus one, or 0.
    std::atomic<int32_t> thread;
    std::atomic<int64_t> sequence;
    std::atomic<int64_t> began_ms;
  };

  std::atomic<uint64_t> count_;
  std::array<ThreadSlot, kThreads> in_flight_;
  alignas(64) std::array<Slot, kSlots> slots_;
};

}  // namespace gemmrepro
