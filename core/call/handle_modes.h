// The settings that a classic handle holds, with the names of their getters and setters.
#pragma once

#include <array>

#include "core/call/attributes.h"

namespace gemmrepro {

struct HandleMode {
  Setting setting;
  const char* get;
  const char* set;
};

#define GEMMREPRO_HANDLE_MODES(X, with)                                   \
  X(with, pointer_mode, PointerMode_v2)                                   \
  X(with, math_mode, MathMode)                                            \
  X(with, atomics_mode, AtomicsMode)                                      \
  X(with, sm_count_target, SmCountTarget)                                 \
  X(with, emulation_strategy, EmulationStrategy)                          \
  X(with, emulation_special_values, EmulationSpecialValuesSupport)        \
  X(with, emulation_mantissa_control, FixedPointEmulationMantissaControl) \
  X(with, emulation_max_bits, FixedPointEmulationMaxMantissaBitCount)     \
  X(with, emulation_bit_offset, FixedPointEmulationMantissaBitOffset)

inline constexpr std::array kHandleModes = {
#define GEMMREPRO_ROW(with, setting, suffix) \
  HandleMode{Setting::setting, "cublasGet" #suffix, "cublasSet" #suffix},
    GEMMREPRO_HANDLE_MODES(GEMMREPRO_ROW, )
#undef GEMMREPRO_ROW
};

}  // namespace gemmrepro
