#include "capture/checks/nan_watch.h"

#include "proto/bundle_fields.h"

namespace gemmrepro {
namespace {

bool Take(uint32_t& flag) {
  return std::atomic_ref(flag).load(std::memory_order_relaxed) != 0 &&
         std::atomic_ref(flag).exchange(0) != 0;
}

}  // namespace

NanWatch::Ticket NanWatch::Enrol(const Driver& cuda, Pending call, bool on_device) {
  const std::lock_guard lock(mutex_);
  if (!block_) {
    block_.emplace(sizeof(Board));
    pending_.resize(kPending);
    board_ = reinterpret_cast<Board*>(block_->data());
  }
  Board* board = board_;
  if (on_device) {
    CUdeviceptr address = 0;
    if (cuda.cuMemHostGetDevicePointer(&address, board, 0) != CUDA_SUCCESS) {
      block_->Pin(cuda);
      Check(cuda.cuMemHostGetDevicePointer(&address, board, 0), "mapping host memory");
    }
    board = reinterpret_cast<Board*>(address);
  }
  const size_t slot = next_++ % kPending;
  pending_[slot] = std::move(call);
  Take(board_.load()->flags[slot].bad_c);
  return {&board->flags[slot], &board->alarm};
}

std::vector<Incident> NanWatch::Collect() {
  Board* board = board_;
  if (board == nullptr || !Take(board->alarm)) return {};
  const std::lock_guard lock(mutex_);
  std::vector<Incident> incidents;
  for (size_t age = 0; age < kPending && !found_born_; ++age) {
    const size_t slot = (next_ + age) % kPending;
    const bool born = Take(board->flags[slot].born);
    const bool inherited = Take(board->flags[slot].inherited);
    if (!born && (!inherited || std::exchange(found_inherited_, true))) continue;
    found_born_ = born;
    Event event = *pending_[slot].event;
    event.observed.sequence = pending_[slot].sequence;
    event.observed.origin = pending_[slot].origin;
    incidents.push_back({.trigger = born ? field::Trigger::TRIGGER_NON_FINITE_OUTPUT
                                         : field::Trigger::TRIGGER_NON_FINITE_INPUT,
                         .events = {std::move(event)}});
    if (born) incidents.back().can_overflow = Take(board->flags[slot].large);
  }
  return incidents;
}

}  // namespace gemmrepro
