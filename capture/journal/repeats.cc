#include "capture/journal/repeats.h"

#include <bit>

namespace gemmrepro {
namespace {

using OriginWords = std::array<uint64_t, 2>;
constexpr auto kRelaxed = std::memory_order_relaxed;

}  // namespace

void Repeats::Add(const Repeat& repeat) {
  Slot* slot = &slots_[(count_.load(kRelaxed) - 1) % kSlots];
  const bool follows_its_like = slot->sequence.load(kRelaxed) == repeat.sequence - 1 &&
                                slot->record.load(kRelaxed) == repeat.record;
  if (!follows_its_like) slot = &slots_[count_.fetch_add(1, kRelaxed) % kSlots];
  const auto origin = std::bit_cast<OriginWords>(repeat.origin);
  if (!follows_its_like) slot->sequence.store(0, kRelaxed);
  slot->record.store(repeat.record, std::memory_order_release);
  slot->origin[0].store(origin[0], std::memory_order_release);
  slot->origin[1].store(origin[1], std::memory_order_release);
  slot->sequence.store(repeat.sequence, std::memory_order_release);
}

void Repeats::Enter(const RepeatInFlight& call) {
  ThreadSlot& slot = in_flight_[call.thread % kThreads];
  slot.thread.store(call.thread, kRelaxed);
  slot.sequence.store(call.sequence, kRelaxed);
  slot.began_ms.store(call.began_ms, kRelaxed);
  slot.entry.store(static_cast<uint32_t>(call.entry) + 1, std::memory_order_release);
}

std::vector<Repeat> Repeats::All() const {
  std::vector<Repeat> all;
  for (const Slot& slot : slots_) {
    const Repeat repeat{slot.sequence, slot.record,
                        std::bit_cast<Origin>(OriginWords{slot.origin[0], slot.origin[1]})};
    if (repeat.sequence > 0 && repeat.sequence == slot.sequence) all.push_back(repeat);
  }
  return all;
}

std::vector<RepeatInFlight> Repeats::InFlight() const {
  std::vector<RepeatInFlight> calls;
  for (const ThreadSlot& slot : in_flight_) {
    if (const uint32_t entry = slot.entry; entry != 0 && entry <= kEntries.size())
      calls.push_back({static_cast<Entry>(entry - 1), slot.thread, slot.sequence, slot.began_ms});
  }
  return calls;
}

}  // namespace gemmrepro
