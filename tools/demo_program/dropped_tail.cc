// Sums 11,528 ones with cublasGemmEx. On an H100, cuBLAS 13.1.0 reports success and gives 11,520.
#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr int kSide = 32;
constexpr int kDepth = 11528;
constexpr size_t kWorkspaceBytes = 32 << 20;

void Check(int status, const char* function) {
  if (status == 0) return;
  std::fprintf(stderr, "%s returned %d\n", function, status);
  std::exit(2);
}

void* Allocate(size_t bytes) {
  void* memory = nullptr;
  Check(cudaMalloc(&memory, bytes), "cudaMalloc");
  return memory;
}

}  // namespace

int main() {
  cublasHandle_t handle = nullptr;
  Check(cublasCreate(&handle), "cublasCreate");
  Check(cublasSetWorkspace(handle, Allocate(kWorkspaceBytes), kWorkspaceBytes),
        "cublasSetWorkspace");

  const std::vector<__half> ones(size_t{kSide} * kDepth, __float2half(1));
  const size_t bytes = ones.size() * sizeof(__half);
  void* a = Allocate(bytes);
  void* c = Allocate(sizeof(__half) * kSide * kSide);
  Check(cudaMemcpy(a, ones.data(), bytes, cudaMemcpyHostToDevice), "cudaMemcpy");

  const float alpha = 1;
  const float beta = 0;
  Check(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, kSide, kSide, kDepth, &alpha, a, CUDA_R_16F,
                     kDepth, a, CUDA_R_16F, kDepth, &beta, c, CUDA_R_16F, kSide, CUBLAS_COMPUTE_32F,
                     CUBLAS_GEMM_DEFAULT_TENSOR_OP),
        "cublasGemmEx");

  __half first{};
  Check(cudaMemcpy(&first, c, sizeof(first), cudaMemcpyDeviceToHost), "cudaMemcpy");
  std::printf("got %.0f, expected %d\n", __half2float(first), kDepth);
  Check(cublasDestroy(handle), "cublasDestroy");
  return __half2float(first) == kDepth ? 0 : 1;
}
