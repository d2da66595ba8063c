// Tells NaN or Inf that lasts from that which the job gets over, as it does under loss scaling.
//
// An episode begins at a bad output, and takes in all that follow. It ends once each place in the
// program that had one has had a finite output since. Finite outputs elsewhere do not end it: the
// forward pass of a step is finite even while every backward pass overflows.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "core/call/number.h"
#include "core/call/spec.h"

namespace gemmrepro {

// Where in the program a GEMM is, as far as that stays the same from step to step.
struct NanSite {
  uint64_t place = 0;  // Its lines, types and transposes.
  Size size;

  bool operator==(const NanSite&) const = default;
  uint64_t Hash() const {
    return Mix(Mix(Mix(Mix(place + size.m) + size.n) + size.k) + size.batch);
  }

  // A new length changes one size of a plain product, and two of attention's batched ones.
  bool Resembles(const NanSite& other) const {
    const int equal = (size.m == other.size.m ? 1 : 0) + (size.n == other.size.n ? 1 : 0) +
                      (size.k == other.size.k ? 1 : 0);
    return place == other.place && equal >= (size.batch > 1 ? 1 : 2);
  }
};

class NanEpisode {
 public:
  bool is_open() const { return !bad_sites_.empty(); }
  // In outputs, since it began.
  int64_t length() const { return length_; }

  // Each output, in the order of the calls.
  void Note(const NanSite& site, bool is_bad) {
    const uint64_t hash = site.Hash();
    // A shape that has run before is another layer's, and not the bad one's at a new length.
    const bool is_new_shape = std::exchange(seen_[hash % seen_.size()], hash) != hash;
    if (!is_bad && !is_open()) return;
    length_ = is_open() ? length_ + 1 : 1;
    finite_in_a_row_ = is_bad ? 0 : finite_in_a_row_ + 1;
    std::erase_if(bad_sites_, [&](const NanSite& bad) {
      return bad == site || (is_new_shape && bad.Resembles(site)) ||
             finite_in_a_row_ >= kFiniteToEndAnyway;
    });
    if (is_bad && bad_sites_.size() < kMostSites) bad_sites_.push_back(site);
  }

 private:
  // For a place that never runs again.
  static constexpr int64_t kFiniteToEndAnyway = 10'000;
  static constexpr size_t kMostSites = 256;

  std::vector<NanSite> bad_sites_;
  std::array<uint64_t, 2048> seen_{};
  int64_t length_ = 0;
  int64_t finite_in_a_row_ = 0;
};

}  // namespace gemmrepro
