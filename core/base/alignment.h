#pragma once

#include <cstdint>

namespace gemmrepro {

// cudaMalloc aligns to this many bytes, and no kernel of cuBLAS asks for more. So an address's
// remainder by it is all of the address that can matter to a call.
inline constexpr int kFullAlignment = 256;
// The alignment that tensor cores ask for.
inline constexpr int kVectorAlignment = 16;

// How many bytes the address lies past a fully aligned one.
constexpr int Misalignment(uint64_t address) { return static_cast<int>(address % kFullAlignment); }

// The largest power of two, up to the full alignment, that divides the address.
constexpr int AlignmentOf(uint64_t address) {
  return 1 << __builtin_ctzll(address | kFullAlignment);
}

}  // namespace gemmrepro
