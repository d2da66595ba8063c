#include "replay/compare/trace_window.h"

#include <algorithm>

namespace gemmrepro {

bool TraceWindow::ReadOne() {
  using enum Fingerprints::Of;
  TracedGemm gemm;
  if (!trace_.Next(gemm)) return false;
  const CallDigest& call = trace_.CallOf(gemm);
  const auto join = [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; };
  const uint64_t of_inputs = Mix(join(gemm.prints.of[kA], gemm.prints.of[kB])) +
                             join(gemm.prints.of[kOtherInputs], call.layout);
  if (end_ - head_ == std::ssize(items_)) {
    // Each item is then at both of the places that its index may give.
    items_.resize(2 * items_.size());
    std::copy_n(items_.begin(), end_ - head_, items_.begin() + (end_ - head_));
  }
  At(end_++) = {gemm, Mix(Mix(of_inputs) + join(call.size, call.meaning)),
                trace_.PlaceOf(gemm).thread};
  taken_ahead_.resize(trace_.threads());
  return true;
}

void TraceWindow::AddToBucket(Index index) {
  if (At(index).is_taken) return;
  Bucket& bucket = BucketOf(At(index).key);
  (bucket.first == kNone ? bucket.first : NextInBucket(bucket.last)) = index;
  bucket.last = index;
  NextInBucket(index) = kNone;
}

void TraceWindow::RemoveFromBucket(Index index) {
  Bucket& bucket = BucketOf(At(index).key);
  Index previous = kNone;
  for (Index at = bucket.first; at != index; at = NextInBucket(at)) previous = at;
  (previous == kNone ? bucket.first : NextInBucket(previous)) = NextInBucket(index);
  if (bucket.last == index) bucket.last = previous;
}

std::optional<TraceWindow::Index> TraceWindow::FindNear(uint64_t key) {
  constexpr Index kNear = 8;
  for (Index index = head_; index < head_ + kNear && (index < end_ || ReadOne()); ++index) {
    if (At(index).key == key && !At(index).is_taken) return index;
  }
  return std::nullopt;
}

std::optional<TraceWindow::Index> TraceWindow::Find(uint64_t key, Index except) {
  buckets_.resize(kBuckets);
  links_.resize(kMostGemms);
  for (Index index = BucketOf(key).first; index != kNone; index = NextInBucket(index)) {
    if (At(index).key == key && index != except) return index;
  }
  const auto read_some = [&] {
    for (Index count = 0; count < kAhead && end_ - head_ < kMostGemms && ReadOne(); ++count)
      __builtin_prefetch(&BucketOf(At(end_ - 1).key));
    return indexed_end_ < end_;
  };
  while (indexed_end_ < end_ || read_some()) {
    const Index index = indexed_end_++;
    AddToBucket(index);
    if (At(index).key == key && index != except && !At(index).is_taken) return index;
  }
  return std::nullopt;
}

void TraceWindow::Take(Index index) {
  if (index + kAhead < indexed_end_) __builtin_prefetch(&BucketOf(At(index + kAhead).key));
  if (index < indexed_end_) RemoveFromBucket(index);
  At(index).is_taken = true;
  ++taken_ahead_[At(index).thread];
  for (; head_ < end_ && At(head_).is_taken; ++head_) --taken_ahead_[At(head_).thread];
  indexed_end_ = std::max(indexed_end_, head_);
}

}  // namespace gemmrepro
