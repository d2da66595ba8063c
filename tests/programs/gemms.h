#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

// Ends the program with status 2 unless `status` is 0.
void Check(int status);

// Handles, a stream and operands for f32 products of m x 8 x 8, with m up to kMaxRows.
// A negative m makes a call that cuBLAS refuses.
class Gemms {
 public:
  static constexpr int kMaxRows = 4096;
  static constexpr int kSide = 8;

  Gemms();
  Gemms(const Gemms&) = delete;
  Gemms& operator=(const Gemms&) = delete;
  ~Gemms();

  int Classic(int m, decltype(&cublasSgemm) sgemm = nullptr) const;
  int Lt(int m) const;
  // A product with no rows, which is distinct for each n, and no work.
  int Empty(int n) const;

  float* a = nullptr;
  float* b = nullptr;
  float* c = nullptr;

 private:
  cublasHandle_t handle_ = nullptr;
  cublasLtHandle_t lt_ = nullptr;
  cudaStream_t stream_ = nullptr;
};

// One cublasSgemm and one cublasLtMatmul, which both succeed.
extern "C" void MakeBothCalls(int m);
