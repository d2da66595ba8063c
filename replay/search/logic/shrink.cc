#include "replay/search/logic/shrink.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "replay/search/logic/intervals.h"

namespace gemmrepro {
namespace {

using Dimension = int64_t Size::*;
constexpr std::array<Dimension, 4> kDimensions = {&Size::batch, &Size::n, &Size::m, &Size::k};
// How many values one scan tries for each of its residues.
constexpr int64_t kScanLength = 1024;

class Shrinker {
 public:
  Shrinker(Size start, const std::function<bool(Size)>& still_fails,
           const std::function<bool()>& stop)
      : best_(start), still_fails_(still_fails), stop_(stop) {}

  // Moves that need more trials wait until the quicker ones have nothing left to give.
  Size Run() {
    for (Size before{0, 0, 0, 0}; before != best_ && !stopped_;) {
      before = best_;
      std::array order = kDimensions;
      std::ranges::stable_sort(order, {}, [&](Dimension d) { return best_.*d; });
      for (Dimension d : order) Leap(d);
      if (best_ == before) HalveTogether();
      for (Dimension d : order) {
        if (best_ == before) Descend(d);
      }
      for (int64_t stride : {128, 16, 8, 1}) {
        for (Dimension d : order) {
          if (best_ == before) Scan(d, stride);
        }
      }
    }
    return best_;
  }

 private:
  // Adopts the size if it fails.
  bool Try(Size size) {
    if (stopped_ || passed_.contains(size)) return false;
    stopped_ = stop_();
    if (stopped_) return false;
    if (!still_fails_(size)) {
      passed_.insert(size);
      return false;
    }
    best_ = size;
    return true;
  }

  bool Try(Dimension d, int64_t value) {
    if (value < 1 || value >= best_.*d) return false;
    Size size = best_;
    size.*d = value;
    return Try(size);
  }

  void TryAscending(Dimension d, const std::set<int64_t>& values) {
    for (int64_t value : values) {
      if (Try(d, value)) return;
    }
  }

  // Powers of two and their successors, the value's remainders by them, and its halvings.
  void Leap(Dimension d) {
    const int64_t value = best_.*d;
    std::set<int64_t> values;
    for (int shift = 0; shift < 63 && value >> shift > 0; ++shift) {
      const int64_t power = int64_t{1} << shift;
      values.insert({power, power + 1, value % power, power + value % power, value >> shift});
    }
    TryAscending(d, values);
  }

  // For failures that tie dimensions to each other, such as square ones.
  void HalveTogether() {
    for (unsigned mask = (1U << kDimensions.size()) - 1; mask > 0; --mask) {
      Size size = best_;
      for (size_t i = 0; i < kDimensions.size(); ++i) {
        if ((mask >> i & 1) != 0 && size.*kDimensions[i] > 1) size.*kDimensions[i] /= 2;
      }
      if (size != best_ && Try(size)) return;
    }
  }

  // Bisects towards a threshold, in steps that keep less and less of the value's alignment.
  void Descend(Dimension d) {
    for (int64_t step = 256; step >= 1; step /= 2) {
      if (best_.*d <= step || !Try(d, best_.*d - step)) continue;
      // The nearest size on this lattice that is known to pass bounds the search.
      int64_t passing = 0;
      for (Size size : passed_) {
        const int64_t value = std::exchange(size.*d, best_.*d);
        if (size == best_ && value < best_.*d && (best_.*d - value) % step == 0) {
          passing = std::max(passing, value);
        }
      }
      FindEdge(best_.*d, passing, step, [&](int64_t value) { return Try(d, value); });
    }
  }

  // The first multiples of `stride`, and the first values congruent to the present one.
  void Scan(Dimension d, int64_t stride) {
    const int64_t value = best_.*d;
    std::set<int64_t> values;
    for (int64_t i = 0; i <= kScanLength && i * stride < value; ++i) {
      values.insert({i * stride, i * stride + value % stride});
    }
    TryAscending(d, values);
  }

  Size best_;
  const std::function<bool(Size)>& still_fails_;
  const std::function<bool()>& stop_;
  std::set<Size> passed_;
  bool stopped_ = false;
};

}  // namespace

Size Shrink(Size start, const std::function<bool(Size)>& still_fails,
            const std::function<bool()>& stop) {
  return Shrinker(start, still_fails, stop).Run();
}

}  // namespace gemmrepro
