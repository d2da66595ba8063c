// The CUDA driver, bound at run time.
#pragma once

#include <cuda.h>

#include <functional>
#include <string_view>

#include "core/base/error.h"

// cuda.h maps several of these to their _v2 symbols by macro, here and wherever they are used.
// clang-format off
#define GEMMREPRO_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuDeviceGetCount) X(cuDeviceGetName) X(cuDeviceGetAttribute) \
  X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxGetState) \
  X(cuCtxGetCurrent) X(cuCtxSetCurrent) X(cuCtxGetDevice) X(cuMemGetInfo) \
  X(cuMemAlloc) X(cuMemFree) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpy2DAsync) \
  X(cuMemsetD8Async) X(cuMemHostRegister) X(cuMemHostUnregister) X(cuMemHostGetDevicePointer) \
  X(cuPointerGetAttributes) X(cuMemGetAddressRange) X(cuStreamCreate) \
  X(cuStreamSynchronize) X(cuStreamQuery) X(cuStreamIsCapturing) X(cuEventCreate) \
  X(cuEventRecord) X(cuEventElapsedTime) X(cuEventDestroy) X(cuModuleLoadData) \
  X(cuModuleGetFunction) X(cuLaunchKernel) X(cuMemcpyDtoDAsync)

// Null under a driver that is too old for them.
#define GEMMREPRO_OPTIONAL_DRIVER_FUNCTIONS(X) \
  X(cuCtxGetId) X(cuCtxRecordEvent) X(cuEventQuery) X(cuThreadExchangeStreamCaptureMode) \
  X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) \
  X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuMemGetAllocationGranularity) \
  X(cuMemAddressReserve) X(cuMemAddressFree) X(cuMemCreate) X(cuMemRelease) X(cuMemMap) \
  X(cuMemUnmap) X(cuMemSetAccess) X(cuCtxGetDevResource) X(cuStreamGetGreenCtx) \
  X(cuGreenCtxGetDevResource) X(cuStreamGetFlags) X(cuFuncGetName) X(cuKernelGetName) \
  X(cuStreamWaitEvent) X(cuStreamDestroy) X(cuStreamGetId) X(cuStreamCreateWithPriority)

// clang-format on

namespace gemmrepro {

// Finds a symbol by name, or gives null.
using SymbolLookup = std::function<void*(const char*)>;

inline constexpr const char* kDriverSoname = "libcuda.so.1";

struct Driver {
#define GEMMREPRO_MEMBER(name) decltype(&::name) name = nullptr;
  GEMMREPRO_DRIVER_FUNCTIONS(GEMMREPRO_MEMBER)
  GEMMREPRO_OPTIONAL_DRIVER_FUNCTIONS(GEMMREPRO_MEMBER)
#undef GEMMREPRO_MEMBER

  // False if a required function is missing.
  bool Bind(const SymbolLookup& lookup);
};

class CudaError : public Error {
 public:
  CudaError(CUresult code, std::string_view doing);
  int code() const { return code_; }

 private:
  int code_;
};

inline void Check(CUresult result, std::string_view doing) {
  if (result != CUDA_SUCCESS) throw CudaError(result, doing);
}

// A stream of the current context.
struct Queue {
  const Driver& cuda;
  CUstream stream;

  void Wait() const { Check(cuda.cuStreamSynchronize(stream), "waiting for the GPU"); }
};

// With a stream that waits for no other, and is never destroyed.
Queue NewQueue(const Driver& cuda);

}  // namespace gemmrepro
