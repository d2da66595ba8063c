#include "capture/journal/counters.h"

#include <algorithm>

#include "proto/bundle_fields.h"

namespace gemmrepro {

Gravity GravityOf(unsigned trigger) {
  using namespace field::Trigger;
  switch (trigger) {
    case TRIGGER_SELECTED:
      return Gravity::kSelected;
    case TRIGGER_STATUS:
    case TRIGGER_NO_ALGORITHM:
      return Gravity::kRefusal;
    case TRIGGER_DEVICE_FAULT:
    case TRIGGER_PROCESS_DEATH:
    case TRIGGER_HANG:
      return Gravity::kFatal;
    default:
      return Gravity::kGrave;
  }
}

size_t Tallies::TableOf(unsigned trigger) {
  return static_cast<size_t>(std::min(GravityOf(trigger), Gravity::kGrave));
}

size_t Tallies::Table::Find(uint64_t signature) const {
  for (size_t step = 0; step < kSlots; ++step) {
    const size_t index = (signature + step) % kSlots;
    const uint64_t found = slots[index].signature.load(std::memory_order_relaxed);
    if (found == signature || found == 0) return index;
  }
  return kSlots;
}

int64_t Tallies::CountWithin(size_t most_used, uint64_t signature, unsigned trigger) {
  Table& table = tables_[TableOf(trigger)];
  for (size_t index = table.Find(signature); index < Table::kSlots; index = table.Find(signature)) {
    Slot& slot = table.slots[index];
    uint64_t found = slot.signature.load(std::memory_order_relaxed);
    if (found == 0 && table.used >= most_used) break;
    if (found == 0 && slot.signature.compare_exchange_strong(found, signature)) {
      slot.trigger = trigger;
      ++table.used;
    } else if (found != signature) {
      continue;  // Another thread has just taken the slot.
    }
    return ++slot.count;
  }
  if (GravityOf(trigger) != Gravity::kSelected) ++untallied_[trigger % untallied_.size()];
  return 0;
}

int64_t Tallies::Count(uint64_t signature, unsigned trigger) {
  const bool is_fatal = GravityOf(trigger) == Gravity::kFatal;
  return CountWithin(is_fatal ? Table::kMostUsedWithFatal : Table::kMostUsed, signature, trigger);
}

bool Tallies::CountAsFatal(uint64_t signature, unsigned trigger) {
  const Table& table = tables_[TableOf(trigger)];
  const size_t index = table.Find(signature);
  if (index < Table::kSlots && table.slots[index].signature == signature) return true;
  std::atomic<int64_t>& untallied = untallied_[trigger % untallied_.size()];
  const bool was_untallied = untallied > 0;
  if (was_untallied) --untallied;
  CountWithin(Table::kMostUsedWithFatal, signature, trigger);
  return was_untallied;
}

void Tallies::CountRecovery(uint64_t signature, unsigned trigger) {
  Table& table = tables_[TableOf(trigger)];
  const size_t index = table.Find(signature);
  if (index < Table::kSlots && table.slots[index].signature == signature)
    ++table.slots[index].recoveries;
}

std::vector<Occurrences> Tallies::All() const {
  std::vector<Occurrences> all;
  for (const Table& table : tables_) {
    if (table.used == 0) continue;
    for (const Slot& slot : table.slots) {
      if (slot.count > 0)
        all.push_back({slot.signature, slot.trigger, Saturate(slot.count), slot.recoveries});
    }
  }
  for (unsigned trigger = 0; trigger < untallied_.size(); ++trigger) {
    if (untallied_[trigger] > 0) all.push_back({trigger, trigger, Saturate(untallied_[trigger])});
  }
  return all;
}

}  // namespace gemmrepro
