#include "replay/compare/line_up.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/base/arithmetic.h"

namespace gemmrepro {
namespace {

using Sketch = std::array<double, 8>;

constexpr int64_t kMostLines = int64_t{1} << 22;
// Each step compares two sketches, or two elements of C. These take a few seconds.
constexpr int64_t kMostSteps = int64_t{1} << 28;
// Lines are near if they differ by less than a tenth of their size. Distances are squared.
constexpr double kNear = 0.01;

int64_t LineCount(Role factor, const Size& size) { return factor == Role::a ? size.m : size.n; }

// The sketches of one factor's lines.
class Sketches {
 public:
  Sketches(Role factor, const Size& size, const View& view)
      : lines_(LineCount(factor, size)), is_broadcast_(view.batches <= 1) {
    sketches_.resize(lines_ * (is_broadcast_ ? 1 : size.batch));
    for (int64_t index = 0; view && index < std::ssize(sketches_); ++index) {
      for (int64_t l = 0; l < size.k; ++l) {
        const Value x = factor == Role::a ? view.Get(index / lines_, index % lines_, l)
                                          : view.Get(index / lines_, l, index % lines_);
        AddToSketch(IsFinite(x) ? x : Value{1}, Mix(l + 1), sketches_[index]);
      }
    }
  }

  const Sketch& At(int64_t batch, int64_t line) const {
    return sketches_[(is_broadcast_ ? 0 : batch) * lines_ + line];
  }

 private:
  static void AddToSketch(Value x, uint64_t signs, Sketch& sketch) {
    for (double& sum : sketch) {
      sum += ((signs & 1) != 0 ? x.re : -x.re) + ((signs & 2) != 0 ? x.im : -x.im);
      signs >>= 2;
    }
  }

  int64_t lines_;
  bool is_broadcast_;
  std::vector<Sketch> sketches_;
};

// A shift of the smaller product along one size is a place in the larger.
Both<int64_t> ShiftedBy(int64_t shift, int64_t first_size, int64_t second_size) {
  return first_size > second_size ? Both<int64_t>{shift, 0} : Both<int64_t>{0, shift};
}

// The shifts along its lines at which a factor fits best.
struct Fit {
  double distance = HUGE_VAL;
  std::vector<int64_t> shifts;
};

class Search {
 public:
  Search(const Both<Size>& sizes, const Both<Views>& views)
      : sizes_(sizes),
        views_(views),
        shared_{std::min(sizes[0].m, sizes[1].m), std::min(sizes[0].n, sizes[1].n), sizes[0].k,
                std::min(sizes[0].batch, sizes[1].batch)} {}

  std::optional<Overlap> Run() {
    const bool is_empty = std::min({shared_.m, shared_.n, shared_.batch}) <= 0;
    if (sizes_[0] == sizes_[1] || is_empty) return Overlap{shared_};
    if (!MakeSketches(Role::a) || !MakeSketches(Role::b)) return std::nullopt;
    std::optional<Overlap> best;
    // The less, the better: how far the factors are apart, and then whether C differs.
    std::pair least(HUGE_VAL, true);
    const int64_t batch_shifts = std::abs(sizes_[0].batch - sizes_[1].batch);
    for (int64_t shift = 0; shift <= batch_shifts && --steps_left_ > 0; ++shift) {
      const Both<int64_t> batches = ShiftedBy(shift, sizes_[0].batch, sizes_[1].batch);
      const Fit a = BestFit(Role::a, batches);
      const Fit b = BestFit(Role::b, batches);
      const double distance = a.distance + b.distance;
      if (!IsMatch(a, b) || std::pair(distance, false) >= least) continue;
      const auto [overlap, is_c_equal] = ChooseByC(batches, a, b);
      if (std::pair(distance, !is_c_equal) >= least) continue;
      best = overlap;
      least = {distance, !is_c_equal};
    }
    return steps_left_ > 0 ? best : std::nullopt;
  }

 private:
  bool HasMoreBatchesInOne(Role factor) const {
    return views_[0][factor].batches != views_[1][factor].batches;
  }
  bool HasMoreLinesInOne(Role factor) const {
    return LineCount(factor, sizes_[0]) != LineCount(factor, sizes_[1]);
  }

  // A factor that is as large in both says nothing about the place, and gets none.
  bool MakeSketches(Role factor) {
    if (!HasMoreLinesInOne(factor) && !HasMoreBatchesInOne(factor)) return true;
    for (const size_t side : {0, 1}) {
      const View& view = views_[side][factor];
      if (Times(LineCount(factor, sizes_[side]), std::max<int64_t>(view.batches, 1)) > kMostLines)
        return false;
      sketches_[factor].emplace_back(factor, sizes_[side], view);
    }
    return true;
  }

  // The mean, over the lines, of their squared distance against their size. It stops past `limit`.
  double Distance(Role factor, Both<int64_t> batches, Both<int64_t> lines, double limit) {
    const int64_t length = LineCount(factor, shared_);
    const int64_t count = Times(length, shared_.batch);
    double mean = 0;
    for (int64_t index = 0; index < count && mean <= limit && --steps_left_ > 0; ++index) {
      const auto sketch = [&](size_t side) -> const Sketch& {
        return sketches_[factor][side].At(batches[side] + index / length,
                                          lines[side] + index % length);
      };
      double apart = 0;
      double size = 0;
      for (size_t i = 0; i < Sketch().size(); ++i) {
        const double first = sketch(0)[i];
        const double second = sketch(1)[i];
        apart += (first - second) * (first - second);
        size += (first * first + second * second) / 2;
      }
      if (apart > 0) mean += apart / size / static_cast<double>(count);
    }
    return mean;
  }

  Fit BestFit(Role factor, Both<int64_t> batches) {
    if (sketches_[factor].empty()) return {0, {0}};
    const int64_t first = LineCount(factor, sizes_[0]);
    const int64_t second = LineCount(factor, sizes_[1]);
    Fit fit;
    for (int64_t shift = 0; shift <= std::abs(first - second); ++shift) {
      const double distance =
          Distance(factor, batches, ShiftedBy(shift, first, second), std::min(fit.distance, kNear));
      if (distance < fit.distance) fit = {distance, {}};
      if (distance == fit.distance) fit.shifts.push_back(shift);
    }
    // All that is far counts alike.
    return fit.distance <= kNear ? fit : Fit{1, {0}};
  }

  // A factor that slides must be near. For a place in the batch, one of the two suffices.
  bool IsMatch(const Fit& a, const Fit& b) const {
    const bool a_is_near = a.distance <= kNear;
    const bool b_is_near = b.distance <= kNear;
    if ((HasMoreLinesInOne(Role::a) && !a_is_near) || (HasMoreLinesInOne(Role::b) && !b_is_near))
      return false;
    if (!HasMoreBatchesInOne(Role::a) && !HasMoreBatchesInOne(Role::b)) return true;
    return (HasMoreBatchesInOne(Role::a) && a_is_near) ||
           (HasMoreBatchesInOne(Role::b) && b_is_near);
  }

  bool IsCEqual(const Overlap& overlap) {
    const Windows c = MatrixWindows(Role::c, overlap, views_);
    for (int64_t index = 0; index < c.elements(); ++index) {
      const Position at = c.PositionOf(index);
      if (--steps_left_ <= 0 || !AreSame(c.Get(0, at), c.Get(1, at))) return false;
    }
    return true;
  }

  // The first of the tied places at which C is equal, and true. Else the very first, and false.
  std::pair<Overlap, bool> ChooseByC(Both<int64_t> batches, const Fit& a, const Fit& b) {
    const auto overlap_at = [&](int64_t row_shift, int64_t col_shift) {
      const Both<int64_t> rows = ShiftedBy(row_shift, sizes_[0].m, sizes_[1].m);
      const Both<int64_t> cols = ShiftedBy(col_shift, sizes_[0].n, sizes_[1].n);
      return Overlap{shared_, {{{batches[0], rows[0], cols[0]}, {batches[1], rows[1], cols[1]}}}};
    };
    for (const int64_t row_shift : a.shifts) {
      for (size_t i = 0; i < b.shifts.size() && steps_left_ > 0; ++i) {
        const Overlap overlap = overlap_at(row_shift, b.shifts[i]);
        if (IsCEqual(overlap)) return {overlap, true};
      }
    }
    return {overlap_at(a.shifts[0], b.shifts[0]), false};
  }

  const Both<Size>& sizes_;
  const Both<Views>& views_;
  Size shared_;
  PerMatrix<std::vector<Sketches>> sketches_;  // Of the first product and the second, or none.
  int64_t steps_left_ = kMostSteps;
};

}  // namespace

std::optional<Overlap> LineUp(const Both<Size>& sizes, const Both<Views>& views) {
  return Search(sizes, views).Run();
}

}  // namespace gemmrepro
