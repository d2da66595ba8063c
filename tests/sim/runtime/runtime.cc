// The simulated libcudart: the calls that a program without kernels needs, over the driver.
#include <cuda_runtime_api.h>

#include <utility>

#include "tests/sim/driver/private.h"

namespace {

thread_local cudaError_t last_error = cudaSuccess;

// The runtime and the driver number their errors alike.
cudaError_t Note(CUresult result) {
  const auto error = static_cast<cudaError_t>(result);
  if (error != cudaSuccess && error != cudaErrorNotReady) last_error = error;
  return error;
}

template <typename Function, typename... Arguments>
cudaError_t InContext(Function function, Arguments... arguments) {
  const CUresult ready = simEnsureContext();
  return Note(ready != CUDA_SUCCESS ? ready : function(arguments...));
}

template <typename Function, typename... Arguments>
cudaError_t Initialized(Function function, Arguments... arguments) {
  const CUresult ready = cuInit(0);
  return Note(ready != CUDA_SUCCESS ? ready : function(arguments...));
}

CUdeviceptr Address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

struct ErrorText {
  int code;
  const char* name;
  const char* text;
};

ErrorText Describe(cudaError_t error) {
  static constexpr ErrorText kErrors[] = {
      {0, "cudaSuccess", "no error"},
      {1, "cudaErrorInvalidValue", "invalid argument"},
      {2, "cudaErrorMemoryAllocation", "out of memory"},
      {100, "cudaErrorNoDevice", "no CUDA-capable device is detected"},
      {101, "cudaErrorInvalidDevice", "invalid device ordinal"},
      {400, "cudaErrorInvalidResourceHandle", "invalid resource handle"},
      {600, "cudaErrorNotReady", "device not ready"},
      {700, "cudaErrorIllegalAddress", "an illegal memory access was encountered"},
      {710, "cudaErrorAssert", "device-side assert triggered"},
      {716, "cudaErrorMisalignedAddress", "misaligned address"},
      {719, "cudaErrorLaunchFailure", "unspecified launch failure"},
      {801, "cudaErrorNotSupported", "operation not supported"},
      {900, "cudaErrorStreamCaptureUnsupported",
       "operation not permitted when stream is capturing"},
      {901, "cudaErrorStreamCaptureInvalidated",
       "operation failed due to a previous error during capture"},
      {906, "cudaErrorStreamCaptureImplicit",
       "operation would make the legacy stream depend on a capturing blocking stream"},
  };
  for (const ErrorText& entry : kErrors) {
    if (entry.code == error) return entry;
  }
  return {error, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorName(cudaError_t error) { return Describe(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return Describe(error).text; }

cudaError_t cudaDriverGetVersion(int* version) { return Note(cuDriverGetVersion(version)); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = 13000;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 0;
  return Initialized(cuDeviceGetCount, count);
}

cudaError_t cudaSetDevice(int device) {
  CUcontext context = nullptr;
  const cudaError_t error = Initialized(cuDevicePrimaryCtxRetain, &context, device);
  return error != cudaSuccess ? error : Note(cuCtxSetCurrent(context));
}

cudaError_t cudaGetDevice(int* device) { return InContext(cuCtxGetDevice, device); }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return Initialized(cuDeviceGetAttribute, value, static_cast<CUdevice_attribute>(attribute),
                     device);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
  const cudaError_t error = Initialized(cuDeviceTotalMem, &properties->totalGlobalMem, device);
  if (error != cudaSuccess) return error;
  cuDeviceGetName(properties->name, sizeof properties->name, device);
  cudaDeviceGetAttribute(&properties->major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&properties->minor, cudaDevAttrComputeCapabilityMinor, device);
  return cudaDeviceGetAttribute(&properties->multiProcessorCount, cudaDevAttrMultiProcessorCount,
                                device);
}

cudaError_t cudaDeviceSynchronize() { return InContext(cuCtxSynchronize); }

// Frees nothing and, as on a real device, does not revive a context that has faulted.
cudaError_t cudaDeviceReset() { return Note(cuInit(0)); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return InContext(cuMemGetInfo, free, total);
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  CUdeviceptr address = 0;
  const cudaError_t error =
      bytes == 0 ? Note(simEnsureContext()) : InContext(cuMemAlloc, &address, bytes);
  *pointer = reinterpret_cast<void*>(address);
  return error;
}

cudaError_t cudaFree(void* pointer) { return InContext(cuMemFree, Address(pointer)); }

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return InContext(cuMemAllocHost, pointer, bytes);
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return InContext(cuMemHostAlloc, pointer, bytes, flags);
}

cudaError_t cudaFreeHost(void* pointer) { return InContext(cuMemFreeHost, pointer); }

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t error = cudaMemcpyAsync(to, from, bytes, kind, nullptr);
  return error != cudaSuccess ? error : cudaStreamSynchronize(nullptr);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  const cudaError_t error =
      cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, nullptr);
  return error != cudaSuccess ? error : cudaStreamSynchronize(nullptr);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  const auto side = [kind](cudaMemcpyKind one_way) {
    return kind == one_way || kind == cudaMemcpyDeviceToDevice ? CU_MEMORYTYPE_DEVICE
                                                               : CU_MEMORYTYPE_UNIFIED;
  };
  CUDA_MEMCPY2D copy = {};
  copy.srcMemoryType = side(cudaMemcpyDeviceToHost);
  copy.srcDevice = Address(from);
  copy.srcPitch = from_pitch;
  copy.dstMemoryType = side(cudaMemcpyHostToDevice);
  copy.dstDevice = Address(to);
  copy.dstPitch = to_pitch;
  copy.WidthInBytes = width;
  copy.Height = height;
  return InContext(cuMemcpy2DAsync, &copy, stream);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return InContext(cuMemsetD8Async, Address(to), static_cast<unsigned char>(value), bytes, stream);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return InContext(cuStreamCreate, stream, 0u); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return InContext(cuStreamCreate, stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return InContext(cuStreamDestroy, stream); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return InContext(cuStreamQuery, stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return InContext(cuStreamSynchronize, stream);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  CUstreamCaptureStatus answer = CU_STREAM_CAPTURE_STATUS_NONE;
  const cudaError_t error = InContext(cuStreamIsCapturing, stream, &answer);
  *status = static_cast<cudaStreamCaptureStatus>(answer);
  return error;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return InContext(cuStreamBeginCapture, stream, static_cast<CUstreamCaptureMode>(mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return InContext(cuStreamEndCapture, stream, graph);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return InContext(cuGraphInstantiateWithFlags, executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return InContext(cuGraphLaunch, executable, stream);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return InContext(cuGraphDestroy, graph); }

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return InContext(cuGraphExecDestroy, executable);
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return InContext(cuEventCreate, event, 0u); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return InContext(cuEventDestroy, event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return InContext(cuEventSynchronize, event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return InContext(cuEventRecord, event, stream);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return InContext(cuEventElapsedTime, milliseconds, start, end);
}

}  // extern "C"
