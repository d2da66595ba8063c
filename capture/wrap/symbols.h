#pragma once

#include "core/cuda/cublas.h"

// The functions of cuBLAS that gemmrepro calls and does not hook.
#define GEMMREPRO_HELPERS(X) \
  GEMMREPRO_CUBLAS_FUNCTIONS(X) GEMMREPRO_HANDLE_MODES(GEMMREPRO_MODE_HELPERS, X)
#define GEMMREPRO_MODE_HELPERS(X, setting, suffix) X(cublasGet##suffix, ) X(cublasSet##suffix, )
