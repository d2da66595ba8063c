// The next GEMMs of one trace, which have not been paired yet. It reads ahead only as far as it is
// asked to.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "proto/read/trace.h"

namespace gemmrepro {

class TraceWindow {
 public:
  // How far one trace may be ahead of the other.
  static constexpr int64_t kMostGemms = 1 << 17;

  // Counts a trace's GEMMs from 0.
  using Index = int64_t;

  struct Item {
    TracedGemm gemm;
    // Equal for twins: GEMMs that compute the same thing from the same inputs.
    uint64_t key = 0;
    Index next_in_bucket = kNone;
    bool is_taken = false;
  };

  explicit TraceWindow(TraceReader& trace) : trace_(trace) {}

  const TraceReader& trace() const { return trace_; }
  // Whether a GEMM is left. The first of them is at head().
  bool HasMore() { return !items_.empty() || ReadOne(); }
  Index head() const { return head_; }
  Index end() const { return head_ + std::ssize(items_); }
  const Item& operator[](Index index) const { return items_[index - head_]; }
  const CallDigest& CallAt(Index index) const { return trace_.CallOf((*this)[index].gemm); }
  const PlaceDigest& PlaceAt(Index index) const { return trace_.PlaceOf((*this)[index].gemm); }

  // The first GEMM with that key that is not taken, other than `except`.
  std::optional<Index> Find(uint64_t key, Index except = kNone);
  void Take(Index index);

 private:
  static constexpr Index kNone = -1;

  struct Bucket {
    Index first = kNone;
    Index last = kNone;
  };

  Item& At(Index index) { return items_[index - head_]; }
  Bucket& BucketOf(uint64_t key) { return buckets_[key % kMostGemms]; }
  bool ReadOne();
  void AddToBucket(Index index);

  TraceReader& trace_;
  std::deque<Item> items_;
  Index head_ = 0;
  // A hash table of the items before `indexed_end_`. Traces that agree never need it.
  std::vector<Bucket> buckets_;
  Index indexed_end_ = 0;
};

}  // namespace gemmrepro
