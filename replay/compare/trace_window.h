// The next GEMMs of one trace, which have not been paired yet. It reads ahead only as far as it is
// asked to.
#pragma once

#include <optional>
#include <vector>

#include "proto/read/trace.h"

namespace gemmrepro {

class TraceWindow {
 public:
  // Counts a trace's GEMMs from 0.
  using Index = int64_t;

  // How far one trace may be ahead of the other. A power of two.
  static constexpr Index kMostGemms = 1 << 17;
  static constexpr Index kNone = -1;

  struct Item {
    TracedGemm gemm;
    // Equal for twins: GEMMs that compute the same thing from the same inputs.
    uint64_t key = 0;
    uint32_t thread = 0;
    bool is_taken = false;
  };

  explicit TraceWindow(TraceReader& trace) : trace_(trace) {}

  const TraceReader& trace() const { return trace_; }
  // Whether a GEMM is left. The first of them is at head().
  bool HasMore() { return head_ < end_ || ReadOne(); }
  Index head() const { return head_; }
  Index end() const { return end_; }
  const Item& operator[](Index index) const { return items_[index & (items_.size() - 1)]; }
  const CallDigest& CallAt(Index index) const { return trace_.CallOf((*this)[index].gemm); }
  const PlaceDigest& PlaceAt(Index index) const { return trace_.PlaceOf((*this)[index].gemm); }
  // How many of that thread's GEMMs after head() are taken.
  int TakenAhead(uint32_t thread) const { return taken_ahead_[thread]; }

  // The first GEMM with that key that is not taken, other than `except`.
  std::optional<Index> Find(uint64_t key, Index except = kNone);
  // The same among the next few only, which is much quicker.
  std::optional<Index> FindNear(uint64_t key);
  void Take(Index index);

 private:
  // The buckets lie all over the memory, so those of this many later GEMMs are fetched ahead.
  static constexpr Index kAhead = 16;
  // Few buckets then hold two keys, and each of those costs a visit to an item far away.
  static constexpr size_t kBuckets = 4 * kMostGemms;

  struct Bucket {
    Index first = kNone;
    Index last = kNone;
  };

  Item& At(Index index) { return items_[index & (items_.size() - 1)]; }
  Index& NextInBucket(Index index) { return links_[index % kMostGemms]; }
  Bucket& BucketOf(uint64_t key) { return buckets_[key % kBuckets]; }
  bool ReadOne();
  void AddToBucket(Index index);
  void RemoveFromBucket(Index index);

  TraceReader& trace_;
  std::vector<Item> items_{1};  // A ring, which doubles when it is full.
  Index head_ = 0;
  Index end_ = 0;
  std::vector<int> taken_ahead_;
  // A hash table of the items before `indexed_end_`. Traces that nearly agree never need it.
  std::vector<Bucket> buckets_;
  std::vector<Index> links_;
  Index indexed_end_ = 0;
};

}  // namespace gemmrepro
