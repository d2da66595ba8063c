// Size arithmetic that saturates: a bundle may hold any numbers at all.
#pragma once

#include <cstdint>

namespace gemmrepro {

// Sizes stop here, well short of where a sum of a few of them could overflow.
inline constexpr int64_t kHuge = int64_t{1} << 58;
inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kGiB = 1024 * kMiB;

constexpr int64_t Saturate(int64_t value) {
  return value > kHuge ? kHuge : value < -kHuge ? -kHuge : value;
}

constexpr int64_t Times(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? kHuge : -kHuge;
  return Saturate(product);
}

constexpr int64_t Plus(int64_t a, int64_t b) { return Saturate(Saturate(a) + Saturate(b)); }
constexpr int64_t DivideUp(int64_t value, int64_t by) { return (Saturate(value) + by - 1) / by; }
constexpr int64_t RoundUp(int64_t value, int64_t to) { return DivideUp(value, to) * to; }

}  // namespace gemmrepro
