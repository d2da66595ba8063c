// Links the driver, and launches one kernel from two functions. That from the second faults.
#include "tests/programs/gemms.h"
#include "tests/sim/driver/private.h"

namespace {

[[gnu::always_inline]] inline CUresult Launch(int error) {
  void* parameters[] = {&error};
  return cuLaunchKernel(simKernel("_Z5scalePfi"), 1, 1, 1, 1, 1, 1, 0, nullptr, parameters,
                        nullptr);
}

[[gnu::noinline]] int Harmless() { return Launch(0) + 1; }
[[gnu::noinline]] int Guilty() { return Launch(CUDA_ERROR_ILLEGAL_ADDRESS) + 2; }

}  // namespace

int main() {
  MakeBothCalls(4);
  cuCtxSynchronize();
  Harmless();
  Guilty();
  return cuCtxSynchronize() != CUDA_SUCCESS ? 1 : 0;
}
