// The jobs that compare a call's outputs with a reference computed in double precision.
#pragma once

#include "core/oracle/bound.h"
#include "core/oracle/teamwork.h"

namespace gemmrepro {

// NOLINTBEGIN(*-avoid-c-arrays): std::array is not available in device code.

// Takes one thread's findings about elements.
struct ElementRecorder {
  Tally& tally;
  CheckResults* results;
  int64_t index;
  uint64_t example_key;  // The element to describe in the results.

  GEMMREPRO_SHARED void Note(Tally::Sum kind, Tally::Output output, const View& view, Position at,
                             Example values) const {
    if (kind == Tally::kRight) return;
    ++tally.sums[kind];
    if (!Tally::IsBad(kind)) return;
    const uint64_t key = Tally::Key(output, index);
    tally.Raise(Tally::kNotFirstBad, ~key);
    if (kind == Tally::kWrong)
      tally.RaiseReal(Tally::kWorstExcess,
                      fabs(values.got - values.expected) /
                          (values.bound + UnitRoundoff(view.type) * fabs(values.expected)));
    if ((key == example_key || example_key == kAnyExample) && Claim(&results->has_example))
      results->example = {at.batch, at.i, at.j, values.got, values.expected, values.bound};
    if (output != Tally::kD) return;
    tally.Raise(Tally::kNotFirstRow, ~at.i);
    tally.Raise(Tally::kLastRow, at.i);
    tally.Raise(Tally::kNotFirstCol, ~at.j);
    tally.Raise(Tally::kLastCol, at.j);
    tally.Raise(Tally::kNotFirstBatch, ~at.batch);
    tally.Raise(Tally::kLastBatch, at.batch);
    SetBits(&results->map[at.i * kMapSide / view.rows], 1U << (at.j * kMapSide / view.cols));
  }

  // `before` is what the element held before the call, where that was not the sentinel.
  GEMMREPRO_SHARED_COLD void Judge(Tally::Output output, const View& view, Position at,
                                   Value expected, Bound bound,
                                   const Value* before = nullptr) const {
    const Value got = view.Get(at.batch, at.i, at.j);
    Tally::Sum kind = Classify(got.re, expected.re, bound, view.type);
    Example values{.got = got.re, .expected = expected.re, .bound = bound.most};
    if (view.imaginary != 0) {
      const Tally::Sum other = Classify(got.im, expected.im, bound, view.type);
      if (Tally::Gravity(other) > Tally::Gravity(kind)) {
        kind = other;
        values = {.got = got.im, .expected = expected.im, .bound = bound.most};
      }
    }
    if (Tally::IsBad(kind)) {
      const bool kept = before != nullptr ? got.re == before->re && got.im == before->im
                                          : IsSentinel(view.At(at.batch, at.i, at.j), view.type);
      if (kept) kind = Tally::kUnwritten;
    }
    Note(kind, output, view, at, values);
  }
};

struct Gelu {
  double value;
  double slope;
};

// The tanh form, which is the one that cuBLASLt documents.
GEMMREPRO_SHARED_COLD Gelu GeluAt(double x) {
  constexpr double kRoot = 0.7978845608028654;
  constexpr double kCubic = 0.044715;
  if (fabs(x) > 10) return {fmax(x, 0.0), x > 0 ? 1.0 : 0.0};
  const double t = tanh(kRoot * (x + kCubic * x * x * x));
  return {x * (1 + t) / 2, (1 + t) / 2 + x * (1 - t * t) * kRoot * (1 + 3 * kCubic * x * x) / 2};
}

// Judges D and the auxiliary output. One index is kWidth elements of a row.
struct ProductJob {
  static constexpr int kWidth = 4;
  // The GPU's fast tanh is good to 2^-11.
  static constexpr double kGeluError = 0x1p-9;

  Problem p;
  // The elements judged are those of a lattice: all of them where its steps are 1.
  int64_t first_row = 0, row_step = 1, rows = 0;
  int64_t first_col = 0, col_step = 1, cols = 0;
  Value* cache = nullptr;  // A * B for each index, kept between trials.
  bool cache_filled = false;
  uint64_t example_key = UINT64_MAX;

  GEMMREPRO_SHARED int64_t strips() const { return (cols + kWidth - 1) / kWidth; }
  GEMMREPRO_SHARED int64_t size() const { return p.batch * rows * strips(); }

  template <int kType>
  GEMMREPRO_SHARED void SumPlain(int64_t batch, int64_t i, const int64_t* j, Value* sums) const {
    const int64_t first = p.FirstTerm(i);
    const char* a = p.a.At(batch, i, first);
    const char* b = p.b.At(batch, first, 0);
    const int64_t a_step = p.period * p.a.col_step;
    const int64_t b_step = p.period * p.b.row_step;
    const int64_t terms = p.TermsFrom(first);
    // A GPU mostly waits for these loads. Unrolled, it has those of several terms under way.
    GEMMREPRO_UNROLL_BY_FOUR
    for (int64_t term = 0; term < terms; ++term, a += a_step, b += b_step) {
      const double left = Load(a, kType);
      for (int w = 0; w < kWidth; ++w) sums[w].re += left * Load(b + j[w] * p.b.col_step, kType);
    }
  }

  GEMMREPRO_SHARED void CountTerms(int64_t batch, int64_t i, const int64_t* j, Value* sums) const {
    for (int w = 0; w < kWidth; ++w) {
      const int64_t first = p.FirstTerm(p.b_is_sparse ? j[w] : i);
      const int64_t terms = p.TermsFrom(first);
      if (terms > 0)
        sums[w] =
            p.Left(batch, i, first) * p.Right(batch, first, j[w]) * static_cast<double>(terms);
    }
  }

  GEMMREPRO_SHARED void Sum(int64_t batch, int64_t i, const int64_t* j, Value* sums) const {
    if (!p.a || !p.b) return;
    if (p.terms_are_equal) return CountTerms(batch, i, j, sums);
    const bool plain = p.a.type == p.b.type && p.a.imaginary == 0 && p.a.tiling == 0 &&
                       p.b.tiling == 0 && !p.a_scale.values && !p.b_scale.values;
    if (plain && p.a.type == type::kF16) return SumPlain<type::kF16>(batch, i, j, sums);
    if (plain && p.a.type == type::kBF16) return SumPlain<type::kBF16>(batch, i, j, sums);
    if (plain && p.a.type == type::kF32) return SumPlain<type::kF32>(batch, i, j, sums);
    for (int64_t l = p.FirstTerm(i); l < p.k; l += p.period) {
      const Value left = p.Left(batch, i, l);
      for (int w = 0; w < kWidth; ++w) sums[w] = sums[w] + left * p.Right(batch, l, j[w]);
    }
  }

  GEMMREPRO_SHARED bool MaskBit(Position at) const {
    return (Read<uint8_t>(p.aux.At(at.batch, at.i / 8, at.j)) >> (at.i % 8) & 1) != 0;
  }

  GEMMREPRO_SHARED void JudgeAux(const ElementRecorder& recorder, Position at, double x,
                                 Bound bound) const {
    if (p.Has(epilogue::kRelu)) {
      const bool set = MaskBit(at);
      if (IsFinite(x) && (set ? x + bound.most < 0 : x - bound.most > 0)) {
        recorder.Note(Tally::kWrong, Tally::kAux, p.aux, at,
                      {.got = set ? 1.0 : 0.0, .expected = set ? 0.0 : 1.0});
      }
      return;
    }
    recorder.tally.RaiseReal(Tally::kAuxAmaxLow, fabs(x) - bound.most);
    recorder.tally.RaiseReal(Tally::kAuxAmaxHigh, fabs(x) + bound.most);
    const double scale = p.aux_scale.At(0, 0, 0);
    recorder.Judge(Tally::kAux, p.aux, at, {x * scale}, bound.Scaled(scale, 0));
  }

  // Applies the activation to x and carries the bound through it.
  GEMMREPRO_SHARED void Activate(Position at, double& x, Bound& bound) const {
    if (p.Has(epilogue::kRelu)) {
      if (x + bound.most <= 0) bound = bound.Scaled(0, 0);
      if (x < 0) x = 0;
    } else if (p.Has(epilogue::kGelu)) {
      bound = bound.Scaled(1.13, fabs(x) - bound.most > 10 ? 0 : kGeluError * fabs(x));
      x = GeluAt(x).value;
    } else if (p.Has(epilogue::kDRelu) && !MaskBit(at)) {
      x = 0;
    } else if (p.Has(epilogue::kDGelu)) {
      const double input = p.aux.Get(at.batch, at.i, at.j).re;
      const double slope = GeluAt(input).slope;
      bound = bound.Scaled(1.13, kGeluError * fabs(x) * (1 + fmin(fabs(input), 4.0)));
      x *= slope;
    }
  }

  GEMMREPRO_SHARED void NoteError(Tally& tally, Value got, Value right) const {
    if (p.tolerance.exact || !IsFinite(got) || !IsFinite(right)) return;
    tally.RaiseReal(Tally::kLargestError, Magnitude(got + right * -1.0));
    tally.RaiseReal(Tally::kLargestValue, Magnitude(right));
  }

  // What an element is made of, before any activation.
  struct Parts {
    Value alpha;
    bool reads_c;
    Value c;
    double others;  // The size of what is added to the product.
    Value sum;
  };

  GEMMREPRO_SHARED Parts PartsAt(Position at, Value product) const {
    const Value alpha = p.Alpha(at.batch, at.i);
    const Value beta = p.Beta(at.batch, at.i);
    const bool reads_c = p.c && Magnitude(beta) != 0;
    const Value c = reads_c ? p.c.Get(at.batch, at.i, at.j) : Value{};
    const Value scaled_c = reads_c ? beta * c * p.c_scale.At(0, 0, 0) : Value{};
    const Value bias = p.Has(epilogue::kBias) ? p.bias.Get(at.batch, at.i, 0) : Value{};
    const Value scaled = Magnitude(alpha) != 0 ? alpha * product : Value{};
    return {alpha, reads_c, c, Magnitude(scaled_c) + Magnitude(bias), scaled + scaled_c + bias};
  }

  // It costs a second pass over k.
  GEMMREPRO_SHARED Bound BoundAt(Position at, Value product, const Parts& parts,
                                 bool only_overflow) const {
    Bound bound;
    if (p.tolerance.exact) return bound;
    const Value alpha = parts.alpha;
    const bool plain = parts.others == 0 && alpha.im == 0 && GrainOf(alpha.re) == fabs(alpha.re);
    if (p.a && p.b && Magnitude(alpha) != 0)
      bound = BoundOfProduct(p, at, Magnitude(alpha), parts.others, plain, only_overflow);
    const double size =
        (Magnitude(alpha) != 0 ? Magnitude(alpha) * Magnitude(product) : 0) + parts.others;
    const bool staged =
        !plain || p.Has(epilogue::kGelu | epilogue::kDGelu | epilogue::kAux) || p.d_scale.values;
    bound = bound.Scaled(
        1, p.tolerance.scaling * size +
               (staged ? p.tolerance.staging * (size + p.tolerance.staging_floor) : 0));
    bound.may_overflow |= staged && !p.d_out_scale.values && size > FormatOf(p.d.type).largest;
    return bound;
  }

  // By the factor that is stored for its block, which OutputScaleJob judges.
  GEMMREPRO_SHARED_COLD void JudgeInBlock(const ElementRecorder& recorder, Position at, double x,
                                          Bound bound) const {
    // cuBLAS multiplies by a reciprocal in f32, which can turn a tie either way.
    constexpr double kReciprocalError = 0x1p-20;
    const double factor = p.d_out_scale.At(at.batch, at.j, at.i);
    if (factor == 0 && IsFinite(x)) return;  // Whatever is stored then stands for zero.
    recorder.Judge(Tally::kD, p.d, at, {x / factor},
                   bound.Scaled(1 / factor, kReciprocalError * fabs(x / factor)));
  }

  GEMMREPRO_SHARED_COLD void JudgeElement(const ElementRecorder& recorder, Position at,
                                          Value product) const {
    const Parts parts = PartsAt(at, product);
    Value x = parts.sum;

    // A result that is plainly right needs no bound.
    const Value got = p.d.Get(at.batch, at.i, at.j);
    recorder.tally.sums[Tally::kChecksum] +=
        Mix(BitCast<uint64_t>(got.re) + 3 * BitCast<uint64_t>(got.im) +
            static_cast<uint64_t>(recorder.index) * 8 + at.j);
    const bool linear = !p.Has(~(epilogue::kNone | epilogue::kBias)) && !p.d_scale.values &&
                        !p.amax && !p.d_out_scale.values;
    if (linear && IsFinite(got) && got.re == Round(x.re, p.d.type) &&
        (p.d.imaginary == 0 || got.im == Round(x.im, p.d.type)))
      return NoteError(recorder.tally, got, x);

    Bound bound = BoundAt(at, product, parts, !IsFinite(got));
    if (p.Has(epilogue::kAux) && p.Has(epilogue::kRelu | epilogue::kGelu))
      JudgeAux(recorder, at, x.re, bound);
    Activate(at, x.re, bound);
    recorder.tally.RaiseReal(Tally::kAmaxLow, fabs(x.re) - bound.most);
    recorder.tally.RaiseReal(Tally::kAmaxHigh, fabs(x.re) + bound.most);
    const double scale = p.d_scale.At(0, 0, 0);
    if (p.d_out_scale.values)
      return JudgeInBlock(recorder, at, x.re * scale, bound.Scaled(scale, 0));
    NoteError(recorder.tally, got, x * scale);
    recorder.Judge(Tally::kD, p.d, at, x * scale, bound.Scaled(scale, 0),
                   p.in_place && parts.reads_c ? &parts.c : nullptr);
  }

  // The last strip repeats its last column.
  GEMMREPRO_SHARED void ColumnsOf(int64_t strip, int64_t* j) const {
    for (int w = 0; w < kWidth; ++w) {
      const int64_t col = strip * kWidth + w;
      j[w] = first_col + (col < cols ? col : cols - 1) * col_step;
    }
  }

  GEMMREPRO_SHARED void JudgeStrip(const ElementRecorder& recorder, int64_t batch, int64_t i,
                                   int64_t strip) const {
    const int64_t index = recorder.index;
    int64_t j[kWidth];
    Value sums[kWidth];
    ColumnsOf(strip, j);
    if (!cache_filled) Sum(batch, i, j, sums);
    for (int w = 0; w < kWidth; ++w) {
      if (cache_filled)
        sums[w] = cache[index * kWidth + w];
      else if (cache != nullptr)
        cache[index * kWidth + w] = sums[w];
      if (strip * kWidth + w < cols) JudgeElement(recorder, {batch, i, j[w]}, sums[w]);
    }
  }

  GEMMREPRO_SHARED void operator()(int64_t index, Tally& tally, CheckResults* results) const {
    JudgeStrip({tally, results, index, example_key}, index / rows / strips(),
               first_row + index % rows * row_step, index / rows % strips());
  }
};

// Judges a bias gradient: one index is one of its elements.
struct GradientJob {
  Problem p;
  uint64_t example_key = UINT64_MAX;

  GEMMREPRO_SHARED int64_t size() const { return p.bias.size(); }

  GEMMREPRO_SHARED void operator()(int64_t index, Tally& tally, CheckResults* results) const {
    const Position at = Locate(p.bias, index);
    const bool of_d = p.Has(epilogue::kBiasGrad);
    const int64_t terms = of_d ? p.n : p.k;
    TermSizes sizes;
    for (int64_t l = 0; l < terms; ++l) {
      const double term = of_d ? p.d.Get(at.batch, at.i, l).re / p.d_scale.At(0, 0, 0)
                          : p.Has(epilogue::kGradA) ? p.Left(at.batch, at.i, l).re
                                                    : p.Right(at.batch, l, at.i).re;
      sizes.Add(term, fabs(term), false);
    }
    const auto count = static_cast<double>(terms);
    const double range = sizes.high - sizes.low;
    // D was rounded after cuBLAS summed it, and partial sums may pass through the bias's type.
    const double error =
        ((of_d ? UnitRoundoff(p.d.type) : 0) + p.tolerance.input +
         4 * sqrt(count) * p.tolerance.accumulate) *
            sizes.absolute +
        (count * p.tolerance.accumulate + 4 * UnitRoundoff(p.bias.type)) * range +
        (of_d ? count * UnitRoundoff(p.d.type) * PowerOfTwo(1 - FormatOf(p.d.type).bias) : 0);
    const ElementRecorder recorder{tally, results, index, example_key};
    recorder.Judge(Tally::kBiasGradient, p.bias, at, {sizes.sum},
                   {error, error, sizes.absolute > FormatOf(p.bias.type).largest});
  }
};

// Judges the amax outputs against the range that a ProductJob left in the results.
struct AmaxJob {
  Problem p;
  bool sampled = false;  // Only some elements were seen, so the true maximum may be larger.
  uint64_t example_key = UINT64_MAX;

  GEMMREPRO_SHARED static int64_t size() { return 2; }

  GEMMREPRO_SHARED void operator()(int64_t index, Tally& tally, CheckResults* results) const {
    const View& view = index == 0 ? p.amax : p.aux_amax;
    if (!view || results->tally.sums[Tally::kUnjudged] != 0) return;
    const uint64_t* peaks =
        results->tally.peaks + (index == 0 ? Tally::kAmaxLow : Tally::kAuxAmaxLow);
    const auto low = BitCast<double>(peaks[0]);
    const auto high = BitCast<double>(peaks[1]);
    if (sampled && view.Get(0, 0, 0).re >= low) return;
    const double error = (high - low) / 2;
    const ElementRecorder recorder{tally, results, index, example_key};
    recorder.Judge(index == 0 ? Tally::kAmax : Tally::kAuxAmax, view, {0, 0, 0}, {low + error},
                   {error, error});
  }
};

// NOLINTEND(*-avoid-c-arrays)

}  // namespace gemmrepro
