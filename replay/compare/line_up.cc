#include "replay/compare/line_up.h"

#include <algorithm>
#include <cmath>

namespace gemmrepro {
namespace {

// One of the sizes in which two products may differ.
struct Direction {
  int64_t Size::* size;
  int64_t Position::* index;
  std::vector<Role> factors;  // Those that extend along it.
};

// Each element that is looked at takes one from `budget`. False also once that is spent.
bool HoldSameNumbers(const Windows& windows, int64_t& budget) {
  for (int64_t index = 0; index < windows.elements(); ++index) {
    const Position at = windows.PositionOf(index);
    if (--budget < 0 || !AreSame(windows.Get(0, at), windows.Get(1, at))) return false;
  }
  return true;
}

// Moves the corner in the larger product to the first place at which the factors are equal.
void Slide(const Direction& direction, const Both<Size>& sizes, const Both<Views>& views,
           Overlap& overlap) {
  const int64_t excess = sizes[0].*direction.size - sizes[1].*direction.size;
  const size_t larger = excess > 0 ? 0 : 1;
  // A wrong place mostly shows at its first element. Many equal rows, such as padding, could make
  // the search quadratic.
  constexpr int64_t kMostPasses = 8;
  int64_t budget = 0;
  for (const Role role : direction.factors) budget += kMostPasses * views[larger][role].size();
  Overlap moved = overlap;
  int64_t& place = moved.corners[larger].*direction.index;
  for (; excess != 0 && place <= std::abs(excess) && place <= budget; ++place) {
    const auto is_equal = [&](Role role) {
      return HoldSameNumbers(MatrixWindows(role, moved, views), budget);
    };
    if (!std::ranges::all_of(direction.factors, is_equal)) continue;
    overlap = moved;
    return;
  }
}

}  // namespace

bool AreSame(Value a, Value b) {
  const auto are_same = [](double x, double y) {
    return BitCast<uint64_t>(x) == BitCast<uint64_t>(y) || (std::isnan(x) && std::isnan(y));
  };
  return are_same(a.re, b.re) && are_same(a.im, b.im);
}

Position Windows::PositionOf(int64_t index) const {
  View shape = views[0];
  shape.batches = size.batch;
  shape.rows = size.i;
  shape.cols = size.j;
  return Locate(shape, index);
}

Value Windows::Get(size_t side, Position at) const {
  const Position own = corners[side] + at;
  return views[side].Get(own.batch, own.i, own.j);
}

Windows MatrixWindows(Role role, const Overlap& overlap, const Both<Views>& views) {
  const Size& size = overlap.size;
  Windows windows{
      .views = {views[0][role], views[1][role]},
      .corners = overlap.corners,
      .size = {size.batch, role == Role::b ? size.k : size.m, role == Role::a ? size.k : size.n}};
  for (Position& corner : windows.corners) {
    if (role == Role::a) corner.j = 0;
    if (role == Role::b) corner.i = 0;
  }
  // What both broadcast counts once.
  const auto& [first, second] = windows.views;
  windows.size.batch = std::min(size.batch, std::max(first.batches, second.batches));
  if (first.col_step == 0 && second.col_step == 0)
    windows.size.j = std::min<int64_t>(windows.size.j, 1);
  if (!first || !second) windows.size = {};
  return windows;
}

Overlap LineUp(const Both<Size>& sizes, const Both<Views>& views) {
  const auto& [first, second] = sizes;
  Overlap overlap{.size = {std::min(first.m, second.m), std::min(first.n, second.n), first.k,
                           std::min(first.batch, second.batch)}};
  for (const Direction& direction :
       {Direction{&Size::batch, &Position::batch, {Role::a, Role::b}},
        Direction{&Size::m, &Position::i, {Role::a}}, Direction{&Size::n, &Position::j, {Role::b}}})
    Slide(direction, sizes, views, overlap);
  return overlap;
}

}  // namespace gemmrepro
