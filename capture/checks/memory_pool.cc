#include "capture/checks/memory_pool.h"

#include <algorithm>
#include <bit>

#include "capture/probes/context.h"
#include "capture/probes/driver_news.h"
#include "core/base/arithmetic.h"
#include "core/base/clock.h"

namespace gemmrepro {
namespace {

constexpr int64_t kSmallestBlock = 2 * kMiB;
// The pool leaves this much free, and no less than it takes.
constexpr int64_t kLeftFree = 256 * kMiB;
constexpr int64_t kKeptMilliseconds = 2000;
// After the program has run out of memory.
constexpr int64_t kShyMilliseconds = 10'000;

// With room to spare, so that growing sizes do not allocate anew each time.
int64_t BlockSizeFor(int64_t bytes) {
  constexpr int64_t kLargestStep = 64 * kMiB;
  if (bytes > kLargestStep) return RoundUp(bytes, kLargestStep);
  return std::max(kSmallestBlock,
                  static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(bytes))));
}

}  // namespace

MemoryPool::Loan::~Loan() {
  const std::lock_guard lock(pool_.mutex_);
  block_.last_used_ms = CoarseMilliseconds();
  if (--block_.loans == 0 || !is_shared_) block_.shared_with = 0;
  // With no hooks in the driver, the pool would not hear that the program has run out of memory.
  if (block_.last_used_ms < pool_.keeps_nothing_until_ms_ || !driver_news.sees_frees)
    pool_.FreeIdle();
}

uint64_t MemoryPool::Loan::address() const { return block_.memory.begin(); }

void MemoryPool::Loan::ShareWithRestOf(uint64_t stream_id) {
  const std::lock_guard lock(pool_.mutex_);
  block_.shared_with = stream_id;
  is_shared_ = true;
}

bool MemoryPool::HasRoomFor(const Driver& cuda, int64_t bytes) {
  return FreeMemory(cuda) >= Plus(bytes, std::max(bytes, kLeftFree));
}

void MemoryPool::FreeIdle() {
  blocks_.remove_if([](const Block& block) { return block.loans == 0; });
}

MemoryPool::Block* MemoryPool::Allocate(int64_t bytes, int64_t cap) {
  const auto room = [&] {
    int64_t left = cap;
    for (const Block& block : blocks_) left -= block.memory.size();
    return left / kSmallestBlock * kSmallestBlock;
  };
  if (bytes > cap) return nullptr;
  blocks_.remove_if(
      [](const Block& x) { return x.loans == 0 && x.memory.size() > kSmallestBlock; });
  if (room() < bytes) FreeIdle();
  for (const int64_t size : {BlockSizeFor(bytes), RoundUp(bytes, kSmallestBlock)}) {
    if (size > room() || !HasRoomFor(cuda_, size)) continue;
    try {
      return &blocks_.emplace_back(cuda_, size);
    } catch (const CudaError&) {
      return nullptr;
    }
  }
  return nullptr;
}

std::unique_ptr<MemoryPool::Loan> MemoryPool::Borrow(int64_t bytes, int64_t cap,
                                                     uint64_t stream_id) {
  const std::lock_guard lock(mutex_);
  Block* best = nullptr;
  for (Block& block : blocks_) {
    const bool is_free = block.loans == 0 || (stream_id != 0 && block.shared_with == stream_id);
    // A small check must not hold on to the block that the next test needs.
    const bool fits = block.memory.size() >= bytes &&
                      (bytes > kSmallestBlock || block.memory.size() == kSmallestBlock);
    if (is_free && fits && (best == nullptr || block.memory.size() < best->memory.size()))
      best = &block;
  }
  if (best == nullptr) best = Allocate(bytes, cap);
  if (best == nullptr) return nullptr;
  ++best->loans;
  best->shared_with = 0;
  return std::make_unique<Loan>(*this, *best);
}

void MemoryPool::Trim() {
  const int64_t now = CoarseMilliseconds();
  const std::lock_guard lock(mutex_);
  blocks_.remove_if([&](const Block& x) {
    return x.loans == 0 && x.memory.size() > kSmallestBlock &&
           now - x.last_used_ms > kKeptMilliseconds;
  });
}

bool MemoryPool::GiveWay() {
  const std::lock_guard lock(mutex_);
  const bool had_any = !blocks_.empty();
  keeps_nothing_until_ms_ = CoarseMilliseconds() + kShyMilliseconds;
  FreeIdle();
  return had_any;
}

}  // namespace gemmrepro
