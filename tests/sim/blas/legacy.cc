// The GEMMs outside the handle-based API: legacy, Xt and cublasUint8gemmBias. Their headers cannot
// be included together, so the prototypes are spelled out here.
#include <atomic>
#include <cctype>

#include "tests/sim/blas/gemm.h"

using namespace sim;

namespace {

std::atomic<cublasStatus_t> last_error = kOk;

// Null if it cannot be created, which every call then reports.
cublasHandle_t LegacyHandle() {
  static const cublasHandle_t handle = [] {
    cublasHandle_t created = nullptr;
    cublasCreate_v2(&created);
    return created;
  }();
  return handle;
}

int Operation(char letter) {
  switch (std::toupper(letter)) {
    case 'N':
      return CUBLAS_OP_N;
    case 'T':
      return CUBLAS_OP_T;
    case 'C':
      return CUBLAS_OP_C;
    default:
      return -1;
  }
}

}  // namespace

// An Xt GEMM only counts as a call: it computes nothing.
// clang-format off
#define DEFINE(letter, T, type) \
  void cublas##letter##gemm(char transa, char transb, int m, int n, int k, T alpha, const T* a, \
                            int lda, const T* b, int ldb, T beta, T* c, int ldc) { \
    last_error = Run(LegacyHandle(), {Operation(transa), Operation(transb), m, n, k, &alpha, \
                                      {a, type, lda}, {b, type, ldb}, &beta, {c, type, ldc}, type}); \
  } \
  cublasStatus_t cublasXt##letter##gemm(void* handle, cublasOperation_t, cublasOperation_t, size_t, \
                                        size_t, size_t, const T*, const T*, size_t, const T*, \
                                        size_t, const T*, T*, size_t) { \
    cublasLt_for_cublas_CountCall(); \
    return CheckHandle(handle); \
  }
// clang-format on

extern "C" {

DEFINE(S, float, CUDA_R_32F)
DEFINE(D, double, CUDA_R_64F)
DEFINE(C, cuComplex, CUDA_C_32F)
DEFINE(Z, cuDoubleComplex, CUDA_C_64F)

cublasStatus_t cublasInit() { return CheckHandle(LegacyHandle()); }
cublasStatus_t cublasShutdown() { return kOk; }
cublasStatus_t cublasGetError() { return last_error.exchange(kOk); }
cublasStatus_t cublasGetVersion(int* version) { return cublasGetVersion_v2(nullptr, version); }

cublasStatus_t cublasXtCreate(cublasLtHandle_t* handle) { return cublasLtCreate(handle); }
cublasStatus_t cublasXtDestroy(cublasLtHandle_t handle) { return cublasLtDestroy(handle); }
cublasStatus_t cublasXtDeviceSelect(void* handle, int, int[]) { return CheckHandle(handle); }

cublasStatus_t cublasUint8gemmBias(cublasHandle_t, cublasOperation_t, cublasOperation_t,
                                   cublasOperation_t, int, int, int, const unsigned char*, int, int,
                                   const unsigned char*, int, int, unsigned char*, int, int, int,
                                   int) {
  return kUnsupported;
}

}  // extern "C"
