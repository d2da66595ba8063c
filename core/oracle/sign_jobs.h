// Exact data whose answer needs no reference product.
//
// A(i, l) is r(i) s(l) and B(l, j) is s(l) c(j), where r, s and c are random signs. Every term of
// an element is then r(i) c(j), and the element is that times the number of its terms. To keep that
// number exact in a narrow type, one factor is sparse: see SignPattern.
#pragma once

#include "core/oracle/judge_jobs.h"
#include "core/oracle/sheet.h"

namespace gemmrepro {

// NOLINTBEGIN(*-avoid-c-arrays): std::array is not available in device code.

// A matrix of a sign for each row times a sign for each column. It is 0 unless its row plus its
// column is congruent to `phase` modulo `period`.
struct SignPattern {
  uint32_t row_seed = 0;
  uint32_t col_seed = 0;
  // What each seed grows by from one batch to the next.
  uint32_t row_seed_step = 0;
  uint32_t col_seed_step = 0;
  uint32_t period = 1;
  uint32_t phase = 0;
  bool negated = false;

  GEMMREPRO_SHARED uint32_t SeedOf(bool of_rows, int64_t batch) const {
    return of_rows ? row_seed + static_cast<uint32_t>(batch) * row_seed_step
                   : col_seed + static_cast<uint32_t>(batch) * col_seed_step;
  }
  // The first place that is not 0, in the row or column with this number.
  GEMMREPRO_SHARED uint32_t FirstIn(uint32_t line) const {
    return period == 1 ? 0 : (phase + period - line % period) % period;
  }
};

struct SignFillJob {
  Sheet sheet;
  SignPattern pattern;
  uint64_t plus_one = 0;  // The bits of these two numbers in the sheet's type.
  uint64_t minus_one = 0;

  GEMMREPRO_SHARED int64_t size() const { return sheet.strips(); }

  template <int kBytes>
  GEMMREPRO_SHARED void Fill(const Strip& strip) const {
    using Element = typename Eight<kBytes>::Element;
    const uint32_t period = pattern.period;
    const uint32_t line_seed = pattern.SeedOf(sheet.lines_are_rows, strip.batch);
    const uint32_t signs =
        SignBits(pattern.SeedOf(!sheet.lines_are_rows, strip.batch), strip.first) ^
        (pattern.negated ? ~0U : 0U);
    uint32_t comb = 0;
    for (uint32_t e = 0; e < kStripWidth; e += period) comb |= 1U << e;
    uint32_t first_set = pattern.FirstIn(strip.first_line + strip.first);
    const int64_t pitch = sheet.pitch;
    char* at =
        sheet.view.Batch(strip.batch) + strip.first_line * pitch + int64_t{strip.first} * kBytes;
    const bool is_whole = Eight<kBytes>::IsWhole(at, pitch, strip.width);
    const auto plus = static_cast<Element>(plus_one);
    const auto minus = static_cast<Element>(minus_one);
    for (uint32_t line = strip.first_line; line < strip.end_of_lines; ++line, at += pitch) {
      const uint32_t negative = (SignBits(line_seed, line) & 1) != 0 ? ~signs : signs;
      const uint32_t set = first_set < kStripWidth ? comb << first_set : 0;
      Eight<kBytes> eight{};
      GEMMREPRO_UNROLL
      for (int e = 0; e < kStripWidth; ++e)
        eight.Put(e, (set >> e & 1) == 0 ? Element{0} : (negative >> e & 1) != 0 ? minus : plus);
      eight.To(at, strip.width, is_whole);
      first_set = (first_set == 0 ? period : first_set) - 1;
    }
  }

  GEMMREPRO_SHARED void operator()(int64_t index, Tally& /*tally*/,
                                   CheckResults* /*results*/) const {
    const Strip strip = sheet.StripAt(index);
    if (strip.width == 0) return;
    const int bytes = FormatOf(sheet.view.type).bytes;
    if (bytes == 1) Fill<1>(strip);
    if (bytes == 2) Fill<2>(strip);
    if (bytes == 4) Fill<4>(strip);
    if (bytes == 8) Fill<8>(strip);
  }
};

// Judges D, where the epilogue adds at most a bias. Any C has D's type and order.
struct SignJudgeJob {
  Problem p;
  Sheet sheet;
  int64_t c_pitch = 0;
  SignPattern a, b;
  uint64_t example_key = UINT64_MAX;

  // What one row, or one column, gives to each of its elements.
  struct Share {
    float of_product;
    float of_c;
    float added;
  };

  GEMMREPRO_SHARED int64_t size() const { return sheet.strips(); }

  // The sign of a row of A or a column of B, times its number of terms if that factor is sparse.
  GEMMREPRO_SHARED float SignedTerms(bool of_row, int64_t batch, uint32_t index) const {
    const SignPattern& pattern = of_row ? a : b;
    const float sign =
        SignAt(pattern.SeedOf(of_row, batch), index) * (pattern.negated ? -1.F : 1.F);
    if (of_row == p.b_is_sparse) return sign;
    const auto k = static_cast<uint32_t>(p.k);
    const uint32_t terms = (k + pattern.period - 1 - pattern.FirstIn(index)) / pattern.period;
    return sign * static_cast<float>(terms);
  }

  GEMMREPRO_SHARED Share ShareOf(bool of_row, int64_t batch, uint32_t index) const {
    const Scale& scale = of_row ? p.a_scale : p.b_scale;
    Share share{SignedTerms(of_row, batch, index), 1, 0};
    if (scale.values) share.of_product *= static_cast<float>(scale.At(batch, index, 0));
    if (!of_row) return share;
    share.of_product *= static_cast<float>(p.Alpha(batch, index).re);
    share.of_c = static_cast<float>(p.Beta(batch, index).re);
    if (p.c_scale.values) share.of_c *= static_cast<float>(p.c_scale.At(0, 0, 0));
    if (p.Has(epilogue::kBias)) share.added = static_cast<float>(p.bias.Get(batch, index, 0).re);
    return share;
  }

  GEMMREPRO_SHARED static float Expected(Share x, Share y, float c) {
    return x.of_product * y.of_product + x.of_c * y.of_c * c + x.added + y.added;
  }

  GEMMREPRO_SHARED_COLD void Describe(const Strip& strip, const ElementRecorder& recorder) const {
    for (uint32_t line = strip.first_line; line < strip.end_of_lines; ++line) {
      for (int e = 0; e < strip.width; ++e) {
        const Position at = sheet.PositionOf(strip.batch, line, strip.first + e);
        const Value c = p.c ? p.c.Get(at.batch, at.i, at.j) : Value{};
        const float expected = Expected(ShareOf(true, at.batch, at.i),
                                        ShareOf(false, at.batch, at.j), static_cast<float>(c.re));
        recorder.Judge(Tally::kD, p.d, at, {expected}, {}, p.in_place && p.c ? &c : nullptr);
      }
    }
  }

  template <class Type>
  GEMMREPRO_SHARED bool IsRight(const Strip& strip) const {
    using Bits = typename Type::Bits;
    Share along[kStripWidth];
    GEMMREPRO_UNROLL
    for (int e = 0; e < kStripWidth; ++e) {
      along[e] =
          e < strip.width ? ShareOf(!sheet.lines_are_rows, strip.batch, strip.first + e) : Share{};
    }
    const int64_t offset = int64_t{strip.first} * Type::kBytes;
    const char* d = p.d.Batch(strip.batch) + offset;
    const char* c = p.c ? p.c.Batch(strip.batch) + offset : nullptr;
    const bool is_whole =
        Bits::IsWhole(d, sheet.pitch, strip.width) && Bits::IsWhole(c, c_pitch, strip.width);
    uint32_t wrong = 0;
    Bits next = Bits::From(d + strip.first_line * sheet.pitch, strip.width, is_whole);
    for (uint32_t line = strip.first_line; line < strip.end_of_lines; ++line) {
      const Bits got = next;
      if (line + 1 < strip.end_of_lines)
        next = Bits::From(d + (line + 1) * sheet.pitch, strip.width, is_whole);
      const Bits added =
          c != nullptr ? Bits::From(c + line * c_pitch, strip.width, is_whole) : Bits{};
      const Share across = ShareOf(sheet.lines_are_rows, strip.batch, line);
      GEMMREPRO_UNROLL
      for (int e = 0; e < kStripWidth; ++e) {
        const float expected =
            Expected(along[e], across, static_cast<float>(Type::ValueOf(added[e])));
        if (Type::ValueOf(got[e]) != expected) wrong |= 1U << e;
      }
    }
    return (wrong & ((1U << strip.width) - 1)) == 0;
  }

  GEMMREPRO_SHARED void operator()(int64_t index, Tally& tally, CheckResults* results) const {
    const Strip strip = sheet.StripAt(index);
    if (strip.width == 0) return;
    bool is_right = false;
    WithElementType(p.d.type, [&]<class Type>(Type /*type*/) {
      // A narrower D has scales of its own, and is left to ProductJob.
      if constexpr (Type::kBytes > 1) is_right = IsRight<Type>(strip);
    });
    if (!is_right) Describe(strip, {tally, results, index, example_key});
  }
};

// NOLINTEND(*-avoid-c-arrays)

}  // namespace gemmrepro
