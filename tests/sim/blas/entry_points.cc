// The 56 handle-based GEMMs. Each macro defines one function for an integer type `Int`.
#include <vector>

#include "tests/sim/blas/gemm.h"
#include "tests/sim/lt/numbers.h"

using namespace sim;

namespace {

// `shared` holds what all groups have in common, with its pointers at the start of each array.
template <typename Int>
cublasStatus_t Grouped(cublasHandle_t handle, const Gemm& shared, const cublasOperation_t* transa,
                       const cublasOperation_t* transb, const Int* m, const Int* n, const Int* k,
                       const Int* lda, const Int* ldb, const Int* ldc, Int count,
                       const Int* sizes) {
  if (count < 0) return kInvalid;
  if (count > 0 && !(transa && transb && m && n && k && lda && ldb && ldc && sizes &&
                     shared.alpha && shared.beta)) {
    return kInvalid;
  }
  const auto advance = [](const void* start, int64_t bytes) {
    return static_cast<const char*>(start) + bytes;
  };
  const int64_t scalar = Info(ScaleType(shared)).size;
  std::vector<Gemm> groups;
  int64_t skipped = 0;
  for (Int g = 0; g < count; skipped += sizes[g++] * sizeof(void*)) {
    groups.push_back({transa[g],
                      transb[g],
                      m[g],
                      n[g],
                      k[g],
                      advance(shared.alpha, g * scalar),
                      {advance(shared.a.data, skipped), shared.a.type, lda[g]},
                      {advance(shared.b.data, skipped), shared.b.type, ldb[g]},
                      advance(shared.beta, g * scalar),
                      {advance(shared.c.data, skipped), shared.c.type, ldc[g]},
                      shared.compute,
                      sizes[g],
                      /*pointer_array=*/true});
  }
  return RunGroups(handle, groups);
}

}  // namespace

// clang-format off
#define HEAD(Int) \
  cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, Int m, Int n, Int k
#define GROUPED_HEAD(Int) \
  cublasHandle_t handle, const cublasOperation_t transa[], const cublasOperation_t transb[], \
  const Int m[], const Int n[], const Int k[]

#define PLAIN(name, Int, T, type) \
  cublasStatus_t name(HEAD(Int), const T* alpha, const T* a, Int lda, const T* b, Int ldb, \
                      const T* beta, T* c, Int ldc) { \
    return Run(handle, {transa, transb, m, n, k, alpha, {a, type, lda}, {b, type, ldb}, beta, \
                        {c, type, ldc}, type}); \
  }

#define BATCHED(name, Int, T, type) \
  cublasStatus_t name(HEAD(Int), const T* alpha, const T* const a[], Int lda, const T* const b[], \
                      Int ldb, const T* beta, T* const c[], Int ldc, Int batch) { \
    return Run(handle, {transa, transb, m, n, k, alpha, {a, type, lda}, {b, type, ldb}, beta, \
                        {c, type, ldc}, type, batch, true}); \
  }

#define STRIDED(name, Int, T, type) \
  cublasStatus_t name(HEAD(Int), const T* alpha, const T* a, Int lda, long long sa, const T* b, \
                      Int ldb, long long sb, const T* beta, T* c, Int ldc, long long sc, \
                      Int batch) { \
    return Run(handle, {transa, transb, m, n, k, alpha, {a, type, lda, sa}, {b, type, ldb, sb}, \
                        beta, {c, type, ldc, sc}, type, batch}); \
  }

#define GROUPED(name, Int, T, type) \
  cublasStatus_t name(GROUPED_HEAD(Int), const T alpha[], const T* const a[], const Int lda[], \
                      const T* const b[], const Int ldb[], const T beta[], T* const c[], \
                      const Int ldc[], Int count, const Int sizes[]) { \
    return Grouped(handle, {0, 0, 0, 0, 0, alpha, {a, type, 0}, {b, type, 0}, beta, {c, type, 0}, \
                            type}, transa, transb, m, n, k, lda, ldb, ldc, count, sizes); \
  }

#define TYPED_EX(name, Int, T, type) \
  cublasStatus_t name(HEAD(Int), const T* alpha, const void* a, cudaDataType ta, Int lda, \
                      const void* b, cudaDataType tb, Int ldb, const T* beta, void* c, \
                      cudaDataType tc, Int ldc) { \
    if (IsComplex(tc) != IsComplex(type)) return kUnsupported; \
    return Run(handle, {transa, transb, m, n, k, alpha, {a, ta, lda}, {b, tb, ldb}, beta, \
                        {c, tc, ldc}, type}); \
  }

#define PLAIN_EX(name, Int) \
  cublasStatus_t name(HEAD(Int), const void* alpha, const void* a, cudaDataType ta, Int lda, \
                      const void* b, cudaDataType tb, Int ldb, const void* beta, void* c, \
                      cudaDataType tc, Int ldc, cublasComputeType_t compute, \
                      cublasGemmAlgo_t algo) { \
    return Run(handle, {transa, transb, m, n, k, alpha, {a, ta, lda}, {b, tb, ldb}, beta, \
                        {c, tc, ldc}, compute, 1, false, algo, /*nested=*/true}); \
  }

#define BATCHED_EX(name, Int) \
  cublasStatus_t name(HEAD(Int), const void* alpha, const void* const a[], cudaDataType ta, \
                      Int lda, const void* const b[], cudaDataType tb, Int ldb, const void* beta, \
                      void* const c[], cudaDataType tc, Int ldc, Int batch, \
                      cublasComputeType_t compute, cublasGemmAlgo_t algo) { \
    return Run(handle, {transa, transb, m, n, k, alpha, {a, ta, lda}, {b, tb, ldb}, beta, \
                        {c, tc, ldc}, compute, batch, true, algo}); \
  }

#define STRIDED_EX(name, Int) \
  cublasStatus_t name(HEAD(Int), const void* alpha, const void* a, cudaDataType ta, Int lda, \
                      long long sa, const void* b, cudaDataType tb, Int ldb, long long sb, \
                      const void* beta, void* c, cudaDataType tc, Int ldc, long long sc, \
                      Int batch, cublasComputeType_t compute, cublasGemmAlgo_t algo) { \
    return Run(handle, {transa, transb, m, n, k, alpha, {a, ta, lda, sa}, {b, tb, ldb, sb}, beta, \
                        {c, tc, ldc, sc}, compute, batch, false, algo, /*nested=*/true}); \
  }

#define GROUPED_EX(name, Int) \
  cublasStatus_t name(GROUPED_HEAD(Int), const void* alpha, const void* const a[], \
                      cudaDataType ta, const Int lda[], const void* const b[], cudaDataType tb, \
                      const Int ldb[], const void* beta, void* const c[], cudaDataType tc, \
                      const Int ldc[], Int count, const Int sizes[], \
                      cublasComputeType_t compute) { \
    return Grouped(handle, {0, 0, 0, 0, 0, alpha, {a, ta, 0}, {b, tb, 0}, beta, {c, tc, 0}, \
                            compute}, transa, transb, m, n, k, lda, ldb, ldc, count, sizes); \
  }

#define BOTH(DEFINE, name, ...) \
  DEFINE(name, int __VA_OPT__(,) __VA_ARGS__) DEFINE(name##_64, int64_t __VA_OPT__(,) __VA_ARGS__)

#define FAMILY(stem, plain, T, type) \
  BOTH(PLAIN, plain, T, type) \
  BOTH(BATCHED, stem##Batched, T, type) \
  BOTH(STRIDED, stem##StridedBatched, T, type)
// clang-format on

extern "C" {

FAMILY(cublasSgemm, cublasSgemm_v2, float, CUDA_R_32F)
FAMILY(cublasDgemm, cublasDgemm_v2, double, CUDA_R_64F)
FAMILY(cublasCgemm, cublasCgemm_v2, cuComplex, CUDA_C_32F)
FAMILY(cublasZgemm, cublasZgemm_v2, cuDoubleComplex, CUDA_C_64F)
FAMILY(cublasHgemm, cublasHgemm, __half, CUDA_R_16F)
FAMILY(cublasCgemm3m, cublasCgemm3m, cuComplex, CUDA_C_32F)
BOTH(PLAIN, cublasZgemm3m, cuDoubleComplex, CUDA_C_64F)
BOTH(TYPED_EX, cublasSgemmEx, float, CUDA_R_32F)
BOTH(TYPED_EX, cublasCgemmEx, cuComplex, CUDA_C_32F)
BOTH(TYPED_EX, cublasCgemm3mEx, cuComplex, CUDA_C_32F)
BOTH(GROUPED, cublasSgemmGroupedBatched, float, CUDA_R_32F)
BOTH(GROUPED, cublasDgemmGroupedBatched, double, CUDA_R_64F)
BOTH(PLAIN_EX, cublasGemmEx)
BOTH(BATCHED_EX, cublasGemmBatchedEx)
BOTH(STRIDED_EX, cublasGemmStridedBatchedEx)
BOTH(GROUPED_EX, cublasGemmGroupedBatchedEx)

}  // extern "C"
