// The emulation descriptor, which cuBLAS 12 lacks. Its settings are stored and have no effect.
#include "tests/sim/lt/attributes.h"

using namespace sim;

static constexpr Attribute kEmulation[] = {
    {0, SIM_FIELD(Emulation, strategy)},         {1, SIM_FIELD(Emulation, special_values)},
    {2, SIM_FIELD(Emulation, mantissa_control)}, {3, SIM_FIELD(Emulation, max_bits)},
    {4, SIM_FIELD(Emulation, bit_offset)},       {5, SIM_FIELD(Emulation, bit_count)},
};

extern "C" {

SIM_DESCRIPTOR(cublasLtEmulationDesc, cublasLtEmulationDescAttributes_t, kEmulation)

cublasStatus_t cublasLtEmulationDescCreate(cublasLtEmulationDesc_t* desc) {
  return Create(desc, Emulation{});
}

cublasStatus_t cublasLtEmulationDescInit_internal(cublasLtEmulationDesc_t desc, size_t size) {
  return Init(desc, size, Emulation{});
}

}  // extern "C"
