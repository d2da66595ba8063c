// A GEMM often fails only at sizes of some form, such as an odd n or a k just past a multiple of
// the tile. Bisection alone would stop at the first size that passes. So the shrinker keeps the
// smallest failing size so far, and has four moves that each propose smaller ones:
//
//  1. JumpToLandmarks tries a few values of one dimension that are related to powers of two.
//  2. HalveTogether halves several dimensions at once.
//  3. BisectDownwards looks for a threshold in one dimension.
//  4. ScanSmallValues tries up to about two thousand values of one dimension.
//
// The later moves take more trials, so each runs only when all before it have found nothing. After
// any progress the shrinker starts again from the first. It ends when no move makes progress.
#include "replay/search/logic/shrink.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <utility>

#include "replay/search/logic/intervals.h"

namespace gemmrepro {
namespace {

using Dimension = int64_t Size::*;
constexpr std::array<Dimension, 4> kDimensions = {&Size::batch, &Size::n, &Size::m, &Size::k};
// The widest alignment of a dimension that bisection tries to keep.
constexpr int64_t kWidestBisectionStep = 256;
// A scan steps by the usual size of a tile, then by those of vector loads, and at last by 1.
constexpr std::array<int64_t, 4> kScanStrides = {128, 16, 8, 1};
// How many strides one scan covers.
constexpr int64_t kScanLength = 1024;

class Shrinker {
 public:
  Shrinker(Size start, const std::function<bool(Size)>& still_fails,
           const std::function<bool()>& stop)
      : best_(start), still_fails_(still_fails), stop_(stop) {}

  Size Run() {
    Size before;
    do {
      before = best_;
      RunMovesUntilProgress();
    } while (best_ != before && !stopped_);
    return best_;
  }

 private:
  void RunMovesUntilProgress() {
    const Size before = best_;
    std::array smallest_first = kDimensions;
    std::ranges::stable_sort(smallest_first, {}, [&](Dimension d) { return best_.*d; });
    for (Dimension d : smallest_first) JumpToLandmarks(d);
    if (best_ != before) return;
    HalveTogether();
    if (best_ != before) return;
    for (Dimension d : smallest_first) {
      BisectDownwards(d);
      if (best_ != before) return;
    }
    for (int64_t stride : kScanStrides) {
      for (Dimension d : smallest_first) {
        ScanSmallValues(d, stride);
        if (best_ != before) return;
      }
    }
  }

  // Makes the size the best one if it fails, and says whether it did.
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

  // Tries powers of two and their successors, the value's remainders by those powers, alone and
  // added to the power, and the value halved again and again.
  void JumpToLandmarks(Dimension d) {
    const int64_t value = best_.*d;
    std::set<int64_t> values;
    constexpr int kValueBits = std::numeric_limits<int64_t>::digits;
    for (int shift = 0; shift < kValueBits && value >> shift > 0; ++shift) {
      const int64_t power = int64_t{1} << shift;
      values.insert({power, power + 1, value % power, power + value % power, value >> shift});
    }
    TryAscending(d, values);
  }

  // Tries every set of dimensions, for failures that tie them to each other, such as m = n.
  void HalveTogether() {
    for (unsigned mask = (1U << kDimensions.size()) - 1; mask > 0; --mask) {
      Size size = best_;
      for (size_t i = 0; i < kDimensions.size(); ++i) {
        if ((mask >> i & 1) != 0 && size.*kDimensions[i] > 1) size.*kDimensions[i] /= 2;
      }
      if (size != best_ && Try(size)) return;
    }
  }

  // Bisects towards a threshold, in steps that keep less and less of the value's alignment. A step
  // is used only if the value one step down still fails.
  void BisectDownwards(Dimension d) {
    for (int64_t step = kWidestBisectionStep; step >= 1; step /= 2) {
      if (best_.*d <= step || !Try(d, best_.*d - step)) continue;
      FindEdge(best_.*d, NearestPassBelow(d, step), step,
               [&](int64_t value) { return Try(d, value); });
    }
  }

  // The largest value known to pass that is a whole number of steps below the best size's, with the
  // other dimensions as they are there. It is 0 if there is none.
  int64_t NearestPassBelow(Dimension d, int64_t step) const {
    int64_t nearest = 0;
    for (Size size : passed_) {
      const int64_t value = std::exchange(size.*d, best_.*d);
      if (size == best_ && value < best_.*d && (best_.*d - value) % step == 0)
        nearest = std::max(nearest, value);
    }
    return nearest;
  }

  // Tries the first multiples of `stride`, and the first values with the present one's remainder.
  void ScanSmallValues(Dimension d, int64_t stride) {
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
