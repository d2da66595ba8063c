#include "replay/compare/windows.h"

#include <algorithm>
#include <cmath>

namespace gemmrepro {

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

}  // namespace gemmrepro
