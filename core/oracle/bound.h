// How far a right result may lie from the exact one. See docs/oracle.md.
#pragma once

#include "core/oracle/problem.h"
#include "core/oracle/tally.h"

namespace gemmrepro {

struct Bound {
  double usual = 0;  // What ordinary rounding stays within. Beyond it an element is doubtful.
  double most = 0;   // Beyond this it is wrong.
  bool may_overflow = false;

  GEMMREPRO_SHARED Bound Scaled(double factor, double added) const {
    return {usual * fabs(factor) + added, most * fabs(factor) + added, may_overflow};
  }
};

// The largest power of two that divides x; infinity for 0.
GEMMREPRO_SHARED double GrainOf(double x) {
  const auto bits = BitCast<uint64_t>(fabs(x));
  if (bits == 0) return Infinity();
  return bits << 12 == 0 ? fabs(x) : fabs(x) - BitCast<double>(bits & (bits - 1));
}

// What the terms of one sum say about the error of summing them.
struct TermSizes {
  double sum = 0;
  double absolute = 0;
  double squares = 0;
  double low = 0;  // With `high`, the range of the running sum: no contiguous part exceeds it.
  double high = 0;
  double grain = Infinity();        // Divides every term.
  double block_grain = Infinity();  // Divides the running sum after every eighth index.

  GEMMREPRO_SHARED void Add(double term, double magnitude, bool ends_block) {
    sum += term;
    absolute += magnitude;
    squares += magnitude * magnitude;
    low = fmin(low, sum);
    high = fmax(high, sum);
    grain = fmin(grain, GrainOf(term));
    if (ends_block) block_grain = fmin(block_grain, GrainOf(sum));
  }
};

// The bound on element (i, j) of A * B. `others` is the size of what is added to it, and
// `plain` says that alpha is a power of two and nothing is added. With `only_overflow` it stops
// as soon as an overflow is explained.
GEMMREPRO_SHARED_COLD Bound BoundOfProduct(const Problem& p, Position at, double alpha,
                                           double others, bool plain, bool only_overflow) {
  const Tolerance& t = p.tolerance;
  TermSizes sizes;
  double terms = 0;
  double largest_input = 0;
  for (int64_t l = p.FirstTerm(at.i); l < p.k; l += p.period) {
    const Value a = p.Left(at.batch, at.i, l);
    const Value b = p.Right(at.batch, l, at.j);
    const bool ends_block = p.period > 1 || l % 8 == 7 || l == p.k - 1;
    sizes.Add(a.re * b.re, (Magnitude(a) + t.input_floor) * (Magnitude(b) + t.input_floor),
              ends_block);
    largest_input = fmax(largest_input, fmax(Magnitude(a), Magnitude(b)));
    ++terms;
    if (only_overflow && sizes.absolute > t.range) return {.may_overflow = true};
  }
  const bool complex = p.a.imaginary != 0;
  const double range = complex ? 2 * sizes.absolute : fmin(sizes.high - sizes.low, sizes.absolute);
  Bound bound;
  const bool sums_exactly =
      !complex && sizes.absolute < sizes.grain * PowerOfTwo(t.accumulate_bits);
  if (!sums_exactly) {
    const double root = sqrt(terms);
    bound.usual = t.accumulate * range * (terms / 16 + 4 * root);
    bound.most = t.accumulate * (terms * range + 4 * root * sizes.absolute);
  }
  bound.usual += t.input * fmin(2 * range + 8 * sqrt(sizes.squares), 2 * sizes.absolute);
  bound.most += t.input * 2 * sizes.absolute;
  const double size = alpha * range + others;
  bound = bound.Scaled(alpha, t.underflow * (alpha * terms + 1));
  // Split-K cuts k at multiples of 8. Where each such partial sum fits D's type, none is rounded.
  const bool reduces_exactly =
      sums_exactly && plain && t.input == 0 && range * UnitRoundoff(p.d.type) < sizes.block_grain;
  if (!reduces_exactly) {
    const double subnormal = PowerOfTwo(1 - FormatOf(p.d.type).bias);
    bound.most += t.reduction * (size + subnormal);
  }
  bound.may_overflow = alpha * sizes.absolute + others > t.range || sizes.absolute > t.range ||
                       (t.input_floor > 0 && largest_input > FormatOf(type::kF16).largest);
  return bound;
}

// Which count an element belongs to.
GEMMREPRO_SHARED_COLD Tally::Sum Classify(double got, double expected, Bound bound, int id) {
  if (!IsFinite(expected) || (id == type::kI32 && fabs(expected) > FormatOf(id).largest))
    return Tally::kUnjudged;
  if (!IsFinite(got)) {
    const bool explained = bound.may_overflow || fabs(expected) + bound.most > FormatOf(id).largest;
    return explained ? Tally::kOverflowed : Tally::kNonFinite;
  }
  if (got == Round(expected, id)) return Tally::kRight;
  if (got >= Round(expected - bound.usual, id) && got <= Round(expected + bound.usual, id))
    return Tally::kRounded;
  if (got >= Round(expected - bound.most, id) && got <= Round(expected + bound.most, id))
    return Tally::kDoubtful;
  return Tally::kWrong;
}

}  // namespace gemmrepro
