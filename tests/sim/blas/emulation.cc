// The handle's emulation settings, which cuBLAS 12.4 lacks. They are stored and have no effect.
#include "tests/sim/blas/handle.h"

extern "C" {

SIM_SETTING(EmulationStrategy, cublasEmulationStrategy_t, emulation.strategy,
            value >= 0 && value <= 2)
SIM_SETTING(EmulationSpecialValuesSupport, cudaEmulationSpecialValuesSupport,
            emulation.special_values, true)
SIM_SETTING(FixedPointEmulationMantissaControl, cudaEmulationMantissaControl,
            emulation.mantissa_control, value == 0 || value == 1)
SIM_SETTING(FixedPointEmulationMaxMantissaBitCount, int, emulation.max_bits, value >= 0)
SIM_SETTING(FixedPointEmulationMantissaBitOffset, int, emulation.bit_offset, true)
SIM_SETTING(FixedPointEmulationMantissaBitCountPointer, int*, emulation.bit_count, true)

}  // extern "C"
