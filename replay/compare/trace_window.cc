#include "replay/compare/trace_window.h"

namespace gemmrepro {

bool TraceWindow::ReadOne() {
  using enum Fingerprints::Of;
  TracedGemm gemm;
  if (!trace_.Next(gemm)) return false;
  const CallDigest& call = trace_.CallOf(gemm);
  const auto join = [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; };
  const uint64_t of_inputs = Mix(join(gemm.prints.of[kA], gemm.prints.of[kB])) +
                             join(gemm.prints.of[kOtherInputs], call.layout);
  items_.push_back({gemm, Mix(Mix(of_inputs) + join(call.size, call.meaning))});
  return true;
}

void TraceWindow::AddToBucket(Index index) {
  if (At(index).is_taken) return;
  Bucket& bucket = BucketOf(At(index).key);
  (bucket.first == kNone ? bucket.first : At(bucket.last).next_in_bucket) = index;
  bucket.last = index;
}

std::optional<TraceWindow::Index> TraceWindow::Find(uint64_t key, Index except) {
  buckets_.resize(kMostGemms);
  for (Index index = BucketOf(key).first; index != kNone; index = At(index).next_in_bucket) {
    if (At(index).key == key && index != except) return index;
  }
  while (indexed_end_ < end() || (std::ssize(items_) < kMostGemms && ReadOne())) {
    const Index index = indexed_end_++;
    AddToBucket(index);
    if (At(index).key == key && index != except && !At(index).is_taken) return index;
  }
  return std::nullopt;
}

void TraceWindow::Take(Index index) {
  Item& item = At(index);
  item.is_taken = true;
  if (index < indexed_end_) {
    Bucket& bucket = BucketOf(item.key);
    Index previous = kNone;
    for (Index at = bucket.first; at != index; at = At(at).next_in_bucket) previous = at;
    (previous == kNone ? bucket.first : At(previous).next_in_bucket) = item.next_in_bucket;
    if (bucket.last == index) bucket.last = previous;
  }
  for (; !items_.empty() && items_.front().is_taken; ++head_) items_.pop_front();
  indexed_end_ = std::max(indexed_end_, head_);
}

}  // namespace gemmrepro
