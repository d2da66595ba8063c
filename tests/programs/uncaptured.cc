// Two legacy GEMMs, whose product it prints, and one of cuBLASXt.
#include <cublasXt.h>
#include <cuda_runtime_api.h>

#include <array>
#include <cstdio>

#include "tests/programs/gemms.h"

// cublas.h cannot be included beside cublas_v2.h.
#undef cublasSgemm
extern "C" cublasStatus_t cublasInit();
extern "C" void cublasSgemm(char, char, int, int, int, float, const float*, int, const float*, int,
                            float, float*, int);

int main() {
  const Gemms gemms;
  float value = 3;
  Check(cublasInit());
  Check(cudaMemcpy(gemms.a, &value, sizeof(value), cudaMemcpyHostToDevice));
  for (int i = 0; i < 2; ++i)
    cublasSgemm('N', 'N', 1, 1, 1, 2, gemms.a, 1, gemms.a, 1, 0.5, gemms.c, 1);
  Check(cudaMemcpy(&value, gemms.c, sizeof(value), cudaMemcpyDeviceToHost));
  std::printf("%g\n", value);

  cublasXtHandle_t handle = nullptr;
  std::array devices = {0};
  float product = 0;
  Check(cublasXtCreate(&handle));
  Check(cublasXtDeviceSelect(handle, 1, devices.data()));
  Check(cublasXtSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &value, &value, 1, &value, 1,
                      &value, &product, 1));
}
