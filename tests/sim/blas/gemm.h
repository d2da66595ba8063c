// Any classic GEMM, reduced to one description.
#pragma once

#include <span>

#include "tests/sim/blas/handle.h"

namespace sim {

struct Operand {
  const void* data;  // A device array of pointers if the GEMM says so.
  int type;
  int64_t ld;
  int64_t stride = 0;
};

struct Gemm {
  int transa, transb;
  int64_t m, n, k;
  const void* alpha;
  Operand a, b;
  const void* beta;
  Operand c;
  int compute;  // A cublasComputeType_t, or a cudaDataType as in cuBLAS 10.
  int64_t batch = 1;
  bool pointer_array = false;
  int algo = CUBLAS_GEMM_DEFAULT;
  bool nested = false;  // Goes through the public cublasLtMatmul, where an interposer sees it.
};

// The type of alpha and beta.
int ScaleType(const Gemm& gemm);

cublasStatus_t Run(cublasHandle_t handle, const Gemm& gemm);

// Checks every group before it runs any.
cublasStatus_t RunGroups(cublasHandle_t handle, std::span<const Gemm> groups);

}  // namespace sim
