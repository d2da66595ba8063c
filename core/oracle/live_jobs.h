// The jobs that check a running program's own call, in its stream. The host waits for none of them,
// so each step that depends on an earlier one's finding reads that from the GPU's memory.
//
// For a vector x of random signs, D x must be A (B x). Each of the three takes one pass over a
// matrix. The same passes add up squares, which say how far rounding may move each row. The row
// that is furthest beyond that is then judged element by element, and only that raises an alarm.
#pragma once

#include "core/oracle/judge_jobs.h"
#include "core/oracle/sheet.h"

namespace gemmrepro {

// NOLINTBEGIN(*-avoid-c-arrays): std::array is not available in device code.

// What the jobs of one check find. It starts as zeros.
struct LiveFindings {
  CheckResults judged;
  uint64_t worst_row = 0;  // Its excess in the high half, and its number in the low. 0 for none.
  uint64_t unjudged_rows = 0;
  // Checksums of A and B. The second pair is taken only where there is something to explain.
  uint64_t inputs_before[2] = {};
  uint64_t inputs_after[2] = {};
  uint32_t has_inputs_after = 0;
  // Of a second run, whose element stands as `expected`.
  uint32_t has_difference = 0;
  uint64_t differing = 0;
  Example difference;

  GEMMREPRO_SHARED bool InputHasChanged(int which) const {
    return has_inputs_after != 0 && inputs_before[which] != inputs_after[which];
  }
};

// For each batch a vector of sums, and one of sums of squares.
struct RowSums {
  float* sums = nullptr;
  float* squares = nullptr;
  int64_t step = 0;  // A multiple of kWarpWidth.

  // The lanes of a warp hold every eighth index, so those lie side by side.
  GEMMREPRO_SHARED int64_t SlotOf(int64_t batch, uint32_t index) const {
    return batch * step + index / kWarpWidth * kWarpWidth + index % kStripWidth * kLanes +
           index % kWarpWidth / kStripWidth;
  }
};

// Added to each square, so that one which underflows makes the tolerance larger and never 0.
inline constexpr float kLeastSquare = 0x1p-120F;

// It is the same however a sheet is cut into strips, and changes with any one word.
template <int kBytes>
GEMMREPRO_SHARED uint64_t ChecksumOf(const Eight<kBytes>& eight, const Strip& strip,
                                     uint32_t line) {
  const uint32_t place = line * 0x9E3779B2 + strip.first * 0x85EBCA6B +
                         static_cast<uint32_t>(strip.batch) * 0xC2B2AE3E;
  uint64_t sum = 0;
  GEMMREPRO_UNROLL
  for (int w = 0; w < Eight<kBytes>::kWords; ++w)
    sum += uint64_t{eight.words[w]} * (place + (2 * w + 1) * 0x27D4EB2FU);
  return sum;
}

// Gives `take` each line of a strip, and returns the strip's checksum.
template <int kBytes, class Take>
GEMMREPRO_SHARED uint64_t ReadStrip(const Sheet& sheet, const Strip& strip, const Take& take) {
  using Bits = Eight<kBytes>;
  const int64_t pitch = sheet.pitch;
  const char* start = sheet.view.Batch(strip.batch) + int64_t{strip.first} * kBytes;
  const bool is_whole = Bits::IsWhole(start, pitch, strip.width);
  uint64_t checksum = 0;
  for (uint32_t line = strip.first_line; line < strip.end_of_lines; line += Bits::kLinesAtOnce) {
    Bits read[Bits::kLinesAtOnce] = {};
    if (is_whole && line + Bits::kLinesAtOnce <= strip.end_of_lines) {
      GEMMREPRO_UNROLL
      for (int i = 0; i < Bits::kLinesAtOnce; ++i) read[i] = Read<Bits>(start + (line + i) * pitch);
    } else {
      GEMMREPRO_UNROLL
      for (int i = 0; i < Bits::kLinesAtOnce; ++i) {
        if (line + i < strip.end_of_lines)
          read[i] = Bits::From(start + (line + i) * pitch, strip.width, false);
      }
    }
    GEMMREPRO_UNROLL
    for (int i = 0; i < Bits::kLinesAtOnce; ++i) {
      if (line + i >= strip.end_of_lines) break;
      checksum += ChecksumOf(read[i], strip, line + i);
      take(line + i, read[i]);
    }
  }
  return checksum;
}

// The host runs each lane by itself, so one that has no elements need not take part.
GEMMREPRO_SHARED bool MaySitOut([[maybe_unused]] const Strip& strip) {
#ifdef __CUDA_ARCH__
  return false;
#else
  return strip.width == 0;
#endif
}

// Adds a matrix times a vector to `out`.
struct ProjectJob {
  Sheet sheet;
  RowSums out;
  // The vector. Where it has no sums, it is random signs times the scale.
  RowSums weights;
  uint32_t seed = 0;
  Scale scale;
  uint64_t* checksum = nullptr;

  struct Weighed {
    float sum = 0;
    float square = 0;

    GEMMREPRO_SHARED void Add(float value, Weighed weight) {
      sum += value * weight.sum;
      square += (value * value + kLeastSquare) * weight.square;
    }
  };

  GEMMREPRO_SHARED int64_t size() const { return sheet.strips(); }

  // It takes a copy, so that the job's own address is never taken: see kernels.cu.
  GEMMREPRO_SHARED_COLD static float ScaleAt(Scale scale, int64_t batch, uint32_t column) {
    return static_cast<float>(scale.At(batch, column, 0));
  }

  GEMMREPRO_SHARED Weighed WeightOf(int64_t batch, uint32_t column) const {
    if (weights.sums != nullptr) {
      const int64_t slot = weights.SlotOf(batch, column);
      return {weights.sums[slot], weights.squares[slot]};
    }
    const float size = scale.values ? ScaleAt(scale, batch, column) : 1;
    return {SignAt(seed, column) * size, size * size + kLeastSquare};
  }

  template <class Type>
  GEMMREPRO_SHARED uint64_t SumAlongLines(const Strip& strip) const {
    Weighed weight[kStripWidth];
    GEMMREPRO_UNROLL
    for (int e = 0; e < kStripWidth; ++e) {
      if (e < strip.width) weight[e] = WeightOf(strip.batch, strip.first + e);
    }
    return ReadStrip<Type::kBytes>(sheet, strip, [&](uint32_t row, const auto& eight) {
      Weighed total;
      GEMMREPRO_UNROLL
      for (int e = 0; e < kStripWidth; ++e)
        total.Add(static_cast<float>(Type::ValueOf(eight[e])), weight[e]);
      const int64_t slot = out.SlotOf(strip.batch, row);
      AddBothFromAllLanes(out.sums + slot, total.sum, out.squares + slot, total.square);
    });
  }

  template <class Type>
  GEMMREPRO_SHARED uint64_t SumAcrossLines(const Strip& strip) const {
    Weighed total[kStripWidth];
    const uint64_t sum =
        ReadStrip<Type::kBytes>(sheet, strip, [&](uint32_t column, const auto& eight) {
          const Weighed weight = WeightOf(strip.batch, column);
          GEMMREPRO_UNROLL
          for (int e = 0; e < kStripWidth; ++e)
            total[e].Add(static_cast<float>(Type::ValueOf(eight[e])), weight);
        });
    GEMMREPRO_UNROLL
    for (int e = 0; e < kStripWidth; ++e) {
      if (e >= strip.width) break;
      const int64_t slot = out.SlotOf(strip.batch, strip.first + e);
      AddTo(out.sums + slot, total[e].sum);
      AddTo(out.squares + slot, total[e].square);
    }
    return sum;
  }

  GEMMREPRO_SHARED void operator()(int64_t index, Tally& /*tally*/,
                                   CheckResults* /*results*/) const {
    const Strip strip = sheet.StripAt(index);
    if (MaySitOut(strip)) return;
    uint64_t sum = 0;
    WithElementType(sheet.view.type, [&]<class Type>(Type /*type*/) {
      sum = sheet.lines_are_rows ? SumAlongLines<Type>(strip) : SumAcrossLines<Type>(strip);
    });
    if (checksum != nullptr) AddFromAllLanes(checksum, sum);
  }
};

// Takes the checksums of A and B.
struct ChecksumJob {
  enum When : uint8_t { kBefore, kAfter, kAfterIfSuspected };

  Sheet sheets[2];
  LiveFindings* findings = nullptr;
  When when = kBefore;

  GEMMREPRO_SHARED int64_t size() const { return sheets[0].strips() + sheets[1].strips(); }

  GEMMREPRO_SHARED void operator()(int64_t index, Tally& /*tally*/,
                                   CheckResults* /*results*/) const {
    if (when == kAfterIfSuspected && findings->worst_row == 0 && findings->differing == 0) return;
    if (when != kBefore && index == 0) findings->has_inputs_after = 1;
    const int which = index < sheets[0].strips() ? 0 : 1;
    const Sheet& sheet = sheets[which];
    const Strip strip = sheet.StripAt(index - which * sheets[0].strips());
    if (MaySitOut(strip)) return;
    const auto ignore = [](uint32_t /*line*/, const auto& /*eight*/) {};
    const int bytes = FormatOf(sheet.view.type).bytes;
    const uint64_t sum = bytes == 1   ? ReadStrip<1>(sheet, strip, ignore)
                         : bytes == 2 ? ReadStrip<2>(sheet, strip, ignore)
                         : bytes == 4 ? ReadStrip<4>(sheet, strip, ignore)
                                      : ReadStrip<8>(sheet, strip, ignore);
    AddFromAllLanes((when == kBefore ? findings->inputs_before : findings->inputs_after) + which,
                    sum);
  }
};

// Compares the two sides of the projection. One index is a row of D.
struct CompareRowsJob {
  Problem p;
  RowSums of_product, of_c, of_d;
  double sum_of_signs = 0;
  // How far ordinary rounding may move an element: over its own size, and over the root of the sum
  // of the squares of all that is added up for it.
  double error_of_result = 0;
  double error_of_terms = 0;
  LiveFindings* findings = nullptr;

  GEMMREPRO_SHARED int64_t size() const { return p.batch * p.m; }

  GEMMREPRO_SHARED void operator()(int64_t index, Tally& /*tally*/,
                                   CheckResults* /*results*/) const {
    const int64_t batch = index / p.m;
    const auto row = static_cast<uint32_t>(index - batch * p.m);
    const int64_t slot = of_d.SlotOf(batch, row);
    const auto n = static_cast<double>(p.n);
    const double alpha = p.Alpha(batch, row).re * p.a_scale.At(batch, row, 0);
    const double beta = p.c ? p.Beta(batch, row).re * p.c_scale.At(0, 0, 0) : 0;
    const double bias = p.Has(epilogue::kBias) ? p.bias.Get(batch, row, 0).re : 0;
    double expected = alpha * of_product.sums[slot] + bias * sum_of_signs;
    double squares =
        alpha * alpha * (of_product.squares[slot] + static_cast<double>(p.k) * kLeastSquare) +
        bias * bias * n;
    if (beta != 0) {
      expected += beta * of_c.sums[slot];
      squares += beta * beta * of_c.squares[slot];
    }
    if (!IsFinite(expected) || !IsFinite(squares)) return AddTo(&findings->unjudged_rows, 1);
    const double subnormal = p.d.type == type::kF16 ? 0x1p-14 : 0;
    const double allowed =
        sqrt(error_of_result * error_of_result * (of_d.squares[slot] + n * subnormal * subnormal) +
             error_of_terms * error_of_terms * squares);
    const double excess =
        IsFinite(allowed) ? fabs(of_d.sums[slot] - expected) / allowed : Infinity();
    if (excess <= 1) return;
    const auto rank = static_cast<float>(IsFinite(excess) ? excess : Infinity());
    RaiseTo(&findings->worst_row,
            uint64_t{BitCast<uint32_t>(rank)} << 32 | static_cast<uint64_t>(index));
  }
};

// Judges the worst row, if there is one.
struct WorstRowJob {
  ProductJob product;
  const LiveFindings* findings = nullptr;

  GEMMREPRO_SHARED int64_t size() const { return product.strips(); }

  GEMMREPRO_SHARED void operator()(int64_t index, Tally& tally, CheckResults* results) const {
    if (findings->worst_row == 0) return;
    const int64_t row = static_cast<uint32_t>(findings->worst_row);
    product.JudgeStrip({tally, results, index, kAnyExample}, row / product.p.m, row % product.p.m,
                       index);
  }
};

// Compares the bits of two outputs that have one layout.
struct CompareBitsJob {
  Sheet first;
  View second;
  LiveFindings* findings = nullptr;

  GEMMREPRO_SHARED int64_t size() const { return first.strips(); }

  GEMMREPRO_SHARED_COLD void Note(Position at) const {
    AddTo(&findings->differing, 1);
    if (!Claim(&findings->has_difference)) return;
    findings->difference = {at.batch, at.i, at.j, first.view.Get(at.batch, at.i, at.j).re,
                            second.Get(at.batch, at.i, at.j).re};
  }

  template <int kBytes>
  GEMMREPRO_SHARED void Compare(const Strip& strip) const {
    const char* start = second.Batch(strip.batch) + int64_t{strip.first} * kBytes;
    const bool is_whole = Eight<kBytes>::IsWhole(start, first.pitch, strip.width);
    ReadStrip<kBytes>(first, strip, [&](uint32_t line, const Eight<kBytes>& eight) {
      const auto other = Eight<kBytes>::From(start + line * first.pitch, strip.width, is_whole);
      GEMMREPRO_UNROLL
      for (int e = 0; e < kStripWidth; ++e) {
        if (eight[e] != other[e]) Note(first.PositionOf(strip.batch, line, strip.first + e));
      }
    });
  }

  GEMMREPRO_SHARED void operator()(int64_t index, Tally& /*tally*/,
                                   CheckResults* /*results*/) const {
    const Strip strip = first.StripAt(index);
    if (strip.width == 0) return;
    const int bytes = FormatOf(second.type).bytes;
    if (bytes == 1) Compare<1>(strip);
    if (bytes == 2) Compare<2>(strip);
    if (bytes == 4) Compare<4>(strip);
    if (bytes == 8) Compare<8>(strip);
  }
};

// Lives in host memory that the device writes to.
struct LiveReport {
  LiveFindings findings;
  uint32_t is_ready = 0;
};

struct ReportJob {
  const LiveFindings* findings = nullptr;
  LiveReport* report = nullptr;

  GEMMREPRO_SHARED static int64_t size() { return 1; }

  GEMMREPRO_SHARED void operator()(int64_t /*index*/, Tally& /*tally*/,
                                   CheckResults* /*results*/) const {
    // The report starts as zeros too, and most findings stay so.
    const bool is_eventful = findings->worst_row != 0 || findings->unjudged_rows != 0 ||
                             findings->has_inputs_after != 0 || findings->differing != 0 ||
                             findings->judged.tally.sums[Tally::kChecksum] != 0;
    if (is_eventful) report->findings = *findings;
    Publish(&report->is_ready);
  }
};

// NOLINTEND(*-avoid-c-arrays)

}  // namespace gemmrepro
