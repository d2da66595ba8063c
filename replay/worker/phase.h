#pragma once

#include <cstdint>

namespace gemmrepro {

// What a worker is busy with. Only time spent in cuBLAS can count as a hang.
enum class Phase : uint8_t { kOwnWork, kCreatingHandle, kInCublas };

}  // namespace gemmrepro
