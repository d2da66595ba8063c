// Matrices as the fast jobs see them. Those run beside a real job, so they must read memory at
// nearly its full speed, which View::Get() cannot.
//
// A sheet is a real matrix whose elements lie side by side in lines. A thread takes a strip of it:
// eight neighbours in each of several lines. The 32 strips of a warp lie side by side.
#pragma once

#include <optional>
#include <type_traits>

#include "core/oracle/teamwork.h"
#include "core/oracle/view.h"

namespace gemmrepro {

// NOLINTBEGIN(*-avoid-c-arrays): std::array is not available in device code.

inline constexpr int kStripWidth = 8;
inline constexpr int kWarpWidth = kStripWidth * kLanes;

struct Strip {
  int64_t batch;
  uint32_t first;  // Its first element's place in each line.
  int width;       // Less than kStripWidth at the end of a line, and 0 beyond it.
  uint32_t first_line;
  uint32_t end_of_lines;
};

struct Sheet {
  View view;
  int64_t pitch = 0;
  int64_t batches = 0;  // One that is broadcast counts each time.
  uint32_t length = 0;  // Of a line.
  uint32_t lines = 0;
  uint32_t lines_per_strip = 1;
  bool lines_are_rows = false;

  GEMMREPRO_SHARED uint32_t warps_along() const { return (length + kWarpWidth - 1) / kWarpWidth; }
  GEMMREPRO_SHARED uint32_t warps_across() const {
    return (lines + lines_per_strip - 1) / lines_per_strip;
  }
  GEMMREPRO_SHARED int64_t strips() const {
    return batches * warps_across() * warps_along() * kLanes;
  }

  GEMMREPRO_SHARED Strip StripAt(int64_t index) const {
    const int64_t warp = index / kLanes;
    const int64_t band = warp / warps_along();
    const auto first = static_cast<uint32_t>((warp - band * warps_along()) * kWarpWidth +
                                             index % kLanes * kStripWidth);
    const int64_t batch = band / warps_across();
    const auto line = static_cast<uint32_t>(band - batch * warps_across()) * lines_per_strip;
    const uint32_t left = first < length ? length - first : 0;
    return {batch, first, static_cast<int>(left < kStripWidth ? left : kStripWidth), line,
            lines - line < lines_per_strip ? lines : line + lines_per_strip};
  }

  GEMMREPRO_SHARED Position PositionOf(int64_t batch, uint32_t line, uint32_t along) const {
    return lines_are_rows ? Position{batch, line, along} : Position{batch, along, line};
  }
};

// The bits of eight neighbouring elements.
template <int kBytes>
struct alignas(kBytes == 1 ? 8 : 16) Eight {
  static constexpr int kWords = 2 * kBytes;
  // As many lines as keep 64 bytes on their way from memory.
  static constexpr int kLinesAtOnce = 8 / kBytes;
  using Element =
      std::conditional_t<kBytes == 1, uint8_t,
                         std::conditional_t<kBytes == 2, uint16_t,
                                            std::conditional_t<kBytes == 4, uint32_t, uint64_t>>>;

  uint32_t words[kWords];

  GEMMREPRO_SHARED Element operator[](int e) const {
    if constexpr (kBytes == 8) return words[2 * e] | uint64_t{words[2 * e + 1]} << 32;
    return static_cast<Element>(words[e * kBytes / 4] >> (e * kBytes % 4 * 8));
  }

  // The element must be 0 until then.
  GEMMREPRO_SHARED void Put(int e, Element bits) {
    words[e * kBytes / 4] |= static_cast<uint32_t>(bits) << (e * kBytes % 4 * 8);
    if constexpr (kBytes == 8) words[2 * e + 1] = static_cast<uint32_t>(bits >> 32);
  }

  // Whether each line of a strip can be moved as one Eight.
  GEMMREPRO_SHARED static bool IsWhole(const char* start, int64_t pitch, int width) {
    return width == kStripWidth &&
           (reinterpret_cast<uintptr_t>(start) | static_cast<uintptr_t>(pitch)) % alignof(Eight) ==
               0;
  }

  // Those beyond `width` are 0.
  GEMMREPRO_SHARED static Eight From(const char* at, int width, bool is_whole) {
    if (is_whole) return Read<Eight>(at);
    Eight eight{};
    GEMMREPRO_UNROLL
    for (int e = 0; e < kStripWidth; ++e) {
      if (e < width) eight.Put(e, Read<Element>(at + e * kBytes));
    }
    return eight;
  }

  GEMMREPRO_SHARED void To(char* at, int width, bool is_whole) const {
    if (is_whole) return Write(at, *this);
    GEMMREPRO_UNROLL
    for (int e = 0; e < kStripWidth; ++e) {
      if (e < width) Write(at + e * kBytes, (*this)[e]);
    }
  }
};

// A type of element, known when the code is compiled.
template <int kId, int kSize>
struct ElementType {
  static constexpr int kBytes = kSize;
  using Bits = Eight<kSize>;

  GEMMREPRO_SHARED static auto ValueOf(typename Bits::Element bits) {
    if constexpr (kId == type::kF64)
      return BitCast<double>(bits);
    else if constexpr (kId == type::kF32)
      return BitCast<float>(bits);
    else if constexpr (kId == type::kF16)
      return HalfToFloat(bits);
    else if constexpr (kId == type::kBF16)
      return BitCast<float>(uint32_t{bits} << 16);
    else if constexpr (kId == type::kI32)
      return static_cast<float>(static_cast<int32_t>(bits));
    else if constexpr (kId == type::kI8)
      return static_cast<float>(static_cast<int8_t>(bits));
    else if constexpr (kId == type::kE5M2)
      return HalfToFloat(uint32_t{bits} << 8);
    else
      return E4M3ToFloat(bits);
  }
};

// Calls `work` with the ElementType of `id`, and returns whether there is one.
template <class Work>
GEMMREPRO_SHARED bool WithElementType(int id, const Work& work) {
  if (id == type::kBF16)
    work(ElementType<type::kBF16, 2>());
  else if (id == type::kF16)
    work(ElementType<type::kF16, 2>());
  else if (id == type::kF32)
    work(ElementType<type::kF32, 4>());
  else if (id == type::kF64)
    work(ElementType<type::kF64, 8>());
  else if (id == type::kI32)
    work(ElementType<type::kI32, 4>());
  else if (id == type::kI8)
    work(ElementType<type::kI8, 1>());
  else if (id == type::kE5M2)
    work(ElementType<type::kE5M2, 1>());
  else if (id == type::kE4M3)
    work(ElementType<type::kE4M3, 1>());
  else
    return false;
  return true;
}

// Random signs, one for each index. Bit e of the result is set if that of `first` + e is negative.
// `first` is a multiple of 8, or else only bit 0 is valid.
GEMMREPRO_SHARED uint32_t SignBits(uint32_t seed, uint32_t first) {
  uint32_t x = (first / 32 + seed) * 0x9E3779B1;
  x = (x ^ x >> 15) * 0x85EBCA77;
  x = (x ^ x >> 13) * 0xC2B2AE3D;
  return (x ^ x >> 16) >> first % 32;
}

GEMMREPRO_SHARED float SignAt(uint32_t seed, uint32_t index) {
  return (SignBits(seed, index) & 1) != 0 ? -1.0F : 1.0F;
}

// NOLINTEND(*-avoid-c-arrays)

#ifndef __CUDACC__
// Nothing for a view that is complex, tiled or empty.
std::optional<Sheet> SheetOf(const View& view, int64_t batches);
#endif

}  // namespace gemmrepro
