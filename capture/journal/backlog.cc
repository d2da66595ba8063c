// A call in the ring is its size, and then its squeezed bytes.
#include "capture/journal/backlog.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

namespace gemmrepro {
namespace {

void CopyIntoRing(std::span<char> ring, uint64_t position, std::string_view bytes) {
  const size_t at = position % ring.size();
  bytes.remove_prefix(bytes.copy(&ring[at], ring.size() - at));
  bytes.copy(ring.data(), bytes.size());
}

std::string CopyOutOfRing(std::span<const char> ring, uint64_t position, size_t size) {
  const size_t at = position % ring.size();
  std::string bytes(&ring[at], std::min(size, ring.size() - at));
  return bytes.append(ring.data(), size - bytes.size());
}

}  // namespace

CallQueue::Pushed CallQueue::Push(const Event& event, const ReturnAddresses& backtrace) {
  const std::string bytes = Squeeze(event, backtrace);
  const uint64_t size = bytes.size();
  if (size > kBytes / 2) return Pushed::kTooLarge;
  if (bytes_used() + sizeof(size) + size > kBytes) return Pushed::kFull;
  const uint64_t tail = tail_;
  CopyIntoRing(ring_, tail, {reinterpret_cast<const char*>(&size), sizeof(size)});
  CopyIntoRing(ring_, tail + sizeof(size), bytes);
  tail_ = tail + sizeof(size) + size;
  return Pushed::kYes;
}

CallQueue::Batch CallQueue::Peek(size_t most) const {
  Batch batch{.end = head_};
  const uint64_t tail = tail_;
  while (batch.end != tail && batch.calls.size() < most) {
    const uint64_t left = tail - batch.end;
    uint64_t size = 0;
    std::memcpy(&size, CopyOutOfRing(ring_, batch.end, sizeof(size)).data(), sizeof(size));
    if (left > kBytes || left < sizeof(size) || size > left - sizeof(size)) {
      batch.end = tail;
      break;
    }
    if (auto call = Unsqueeze(CopyOutOfRing(ring_, batch.end + sizeof(size), size)))
      batch.calls.push_back(std::move(*call));
    batch.end += sizeof(size) + size;
  }
  return batch;
}

}  // namespace gemmrepro
