// A call as arithmetic: D = d_scale * epilogue(alpha * A * B + beta * C + bias).
// Where D is block-scaled, each block is then divided by a factor that cuBLAS chooses and stores.
#pragma once

#include "core/call/scale_layout.h"
#include "core/oracle/view.h"

namespace gemmrepro {

// The scale factors of one operand.
struct Scale {
  View values;
  ScaleLayout layout;

  // The factor of one element. `outer` is its row for A, and else its column.
  GEMMREPRO_SHARED_COLD double At(int64_t batch, int64_t outer, int64_t inner) const {
    if (!values) return 1;
    const double factor = values.Get(batch, layout.PlaceFor(outer, inner), 0).re;
    return values.type == type::kE4M3 ? fabs(factor) : factor;  // cuBLAS ignores that sign bit.
  }
};

// The ways in which the call may lose precision. docs/oracle.md derives the bound from them.
struct Tolerance {
  bool exact = false;       // The data is such that nothing may be lost.
  double accumulate = 0;    // Relative error of one addition.
  int accumulate_bits = 0;  // Sums of integers below 2^bits are exact.
  double input = 0;         // Relative error of converting one input.
  double input_floor = 0;   // Inputs below this lose precision as subnormals.
  double underflow = 0;     // Absolute error of one addition.
  double scaling = 0;       // Relative error of one step of the epilogue.
  double staging = 0;       // Relative error of passing through C's type between those steps.
  double staging_floor = 0;
  double reduction = 0;  // Error of split-K partial sums kept in D's type, over their size.
  double range = 0;      // The largest partial sum that is sure to be finite.
};

struct Problem {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 0;
  View a, b, c, d, bias, aux, amax, aux_amax;
  // Where a view is set it holds the scalar, or one for each row.
  View alphas, betas;
  Value alpha, beta;
  Scale a_scale, b_scale, c_scale, d_scale, aux_scale, d_out_scale;
  int epilogue = epilogue::kNone;
  bool in_place = false;
  Tolerance tolerance;
  // A(i, l) is zero unless l + i is congruent to `phase` modulo `period`.
  int64_t period = 1;
  int64_t phase = 0;
  // The terms of an element that are not zero are all equal. B may then be the sparse one instead,
  // by l + j.
  bool terms_are_equal = false;
  bool b_is_sparse = false;

  GEMMREPRO_SHARED bool Has(int bits) const { return (epilogue & bits) != 0; }
  GEMMREPRO_SHARED int64_t FirstTerm(int64_t i) const {
    return (phase + period - i % period) % period;
  }
  GEMMREPRO_SHARED int64_t TermsFrom(int64_t first) const {
    return (k - first + period - 1) / period;
  }
  GEMMREPRO_SHARED Value Alpha(int64_t at, int64_t i) const {
    return alphas ? alphas.Get(at, i, 0) : alpha;
  }
  GEMMREPRO_SHARED Value Beta(int64_t at, int64_t i) const {
    return betas ? betas.Get(at, i, 0) : beta;
  }

  GEMMREPRO_SHARED Value Left(int64_t at, int64_t i, int64_t l) const {
    return a_scale.values ? a.Get(at, i, l) * a_scale.At(at, i, l) : a.Get(at, i, l);
  }
  GEMMREPRO_SHARED Value Right(int64_t at, int64_t l, int64_t j) const {
    return b_scale.values ? b.Get(at, l, j) * b_scale.At(at, j, l) : b.Get(at, l, j);
  }
};

}  // namespace gemmrepro
