#include "tests/programs/gemms.h"

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr float kOne = 1;
constexpr float kZero = 0;

float* Zeros() {
  constexpr size_t kBytes = sizeof(float) * Gemms::kMaxRows * Gemms::kSide;
  void* memory = nullptr;
  Check(cudaMalloc(&memory, kBytes));
  Check(cudaMemset(memory, 0, kBytes));
  return static_cast<float*>(memory);
}

}  // namespace

void Check(int status) {
  if (status == 0) return;
  std::fprintf(stderr, "unexpected status %d\n", status);
  std::exit(2);
}

Gemms::Gemms() : a(Zeros()), b(Zeros()), c(Zeros()) {
  Check(cublasCreate(&handle_));
  Check(cublasLtCreate(&lt_));
  Check(cudaStreamCreate(&stream_));
  Check(cublasSetStream(handle_, stream_));
}

Gemms::~Gemms() {
  cudaStreamSynchronize(stream_);
  cublasDestroy(handle_);
  cublasLtDestroy(lt_);
  for (float* memory : {a, b, c}) cudaFree(memory);
}

int Gemms::Classic(int m, decltype(&cublasSgemm) sgemm) const {
  const auto call = [&](auto function) {
    return function(handle_, CUBLAS_OP_N, CUBLAS_OP_N, m, kSide, kSide, &kOne, a, kMaxRows, b,
                    kSide, &kZero, c, kMaxRows);
  };
  // Taking its address would bind cublasSgemm as -fno-plt does.
  return sgemm != nullptr ? call(sgemm) : call([](auto... all) { return cublasSgemm(all...); });
}

int Gemms::Empty(int n) const {
  return cublasSgemm(handle_, CUBLAS_OP_N, CUBLAS_OP_N, 0, n, 0, &kOne, a, 1, b, 1, &kZero, c, 1);
}

int Gemms::Lt(int m) const {
  cublasLtMatmulDescOpaque_t desc{};
  cublasLtMatrixLayoutOpaque_t tall{};
  cublasLtMatrixLayoutOpaque_t square{};
  Check(cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  Check(cublasLtMatrixLayoutInit(&tall, CUDA_R_32F, m, kSide, kMaxRows));
  Check(cublasLtMatrixLayoutInit(&square, CUDA_R_32F, kSide, kSide, kSide));
  return cublasLtMatmul(lt_, &desc, &kOne, a, &tall, b, &square, &kZero, c, &tall, c, &tall,
                        nullptr, nullptr, 0, stream_);
}

void MakeBothCalls(int m) {
  const Gemms gemms;
  Check(gemms.Classic(m));
  Check(gemms.Lt(m));
}
