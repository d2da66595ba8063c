// Another preloaded library, such as a profiler, that wraps functions through RTLD_NEXT.
#include <cublas_v2.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>

extern "C" uid_t getuid() noexcept {
  auto* next = reinterpret_cast<decltype(&getuid)>(dlsym(RTLD_NEXT, "getuid"));
  std::puts("interposed getuid");
  return next();
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const float* alpha,
                           const float* a, int lda, const float* b, int ldb, const float* beta,
                           float* c, int ldc) {
  auto* next = reinterpret_cast<decltype(&cublasSgemm)>(dlsym(RTLD_NEXT, "cublasSgemm_v2"));
  std::puts("interposed cublasSgemm");
  return next(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
