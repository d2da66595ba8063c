// Another preloaded library, such as a profiler, that wraps a function of the driver. It finds the
// real one through RTLD_NEXT or, if INTERPOSER_OPENS is set, in the driver's own library.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void** kernelParams,
                        void** extra) {
  void* scope =
      std::getenv("INTERPOSER_OPENS") != nullptr ? dlopen("libcuda.so.1", RTLD_LAZY) : RTLD_NEXT;
  auto* next = reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(scope, "cuLaunchKernel"));
  std::puts("interposed cuLaunchKernel");
  return next(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes,
              hStream, kernelParams, extra);
}
