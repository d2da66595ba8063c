// The baseline of a replay: start CUDA, run one small GEMM, read it back and exit.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

int main() {
  constexpr int kSide = 32;
  constexpr size_t kElements = size_t{kSide} * kSide;
  void* memory = nullptr;
  cublasHandle_t handle = nullptr;
  if (cudaMalloc(&memory, 3 * kElements * sizeof(float)) != cudaSuccess ||
      cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS)
    return 1;
  auto* a = static_cast<float*>(memory);
  float result = 1;
  const float zero = 0;
  cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &result, a, kSide,
              a + kElements, kSide, &zero, a + 2 * kElements, kSide);
  return cudaMemcpy(&result, a + 2 * kElements, sizeof(result), cudaMemcpyDeviceToHost) ==
                 cudaSuccess
             ? 0
             : 1;
}
