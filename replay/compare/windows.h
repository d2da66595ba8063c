// The parts of two products that are compared with each other.
#pragma once

#include <array>

#include "core/call/attributes.h"
#include "core/oracle/setup.h"

namespace gemmrepro {

// A value for each of the two things that are compared.
template <class T>
using Both = std::array<T, 2>;

// Whether two numbers are the same. Two NaN are, and the two zeros are not.
bool AreSame(Value a, Value b);

inline Position operator+(Position a, Position b) {
  return {a.batch + b.batch, a.i + b.i, a.j + b.j};
}

// The part of D that two products share, and where it begins in each.
struct Overlap {
  Size size;
  Both<Position> corners{};
};

// Equally large parts of two views.
struct Windows {
  Both<View> views;
  Both<Position> corners{};
  Position size{};

  int64_t elements() const { return size.batch * size.i * size.j; }
  // Counts in the order of the first view's memory.
  Position PositionOf(int64_t index) const;
  Value Get(size_t side, Position at) const;
};

// The part of A, B, C or D that belongs to the overlap.
Windows MatrixWindows(Role role, const Overlap& overlap, const Both<Views>& views);

}  // namespace gemmrepro
