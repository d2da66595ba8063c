#include "capture/journal/timeline_log.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "core/call/number.h"

namespace gemmrepro {
namespace {

template <class Item, size_t kSize>
std::vector<Item> OldestFirst(const std::array<Item, kSize>& ring) {
  std::vector<Item> items;
  std::ranges::copy_if(ring, std::back_inserter(items), [](const Item& x) { return x.order != 0; });
  std::ranges::sort(items, {}, &Item::order);
  return items;
}

}  // namespace

std::vector<Activity> TimelineLog::Activities() const {
  // In a damaged journal, a flag's byte may be any.
  auto sound = std::make_unique<decltype(activities)>();
  std::memcpy(static_cast<void*>(sound.get()), &activities, sizeof(activities));
  for (Activity& x : *sound) x.is_first_of_kernel = Read<uint8_t>(&x.is_first_of_kernel) != 0;
  return OldestFirst(*sound);
}

std::vector<FreedRange> TimelineLog::Frees() const { return OldestFirst(frees); }

}  // namespace gemmrepro
