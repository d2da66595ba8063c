#include "capture/probes/context.h"

#include <unistd.h>

#include "core/base/clock.h"
#include "core/call/names.h"

namespace gemmrepro {
namespace {

constexpr double kFinalWaitSeconds = 2;

bool IsPrimary(const Driver& cuda, int device, CUcontext context) {
  unsigned flags = 0;
  int active = 0;
  CUcontext primary = nullptr;
  if (cuda.cuDevicePrimaryCtxGetState(device, &flags, &active) != CUDA_SUCCESS || active == 0 ||
      cuda.cuDevicePrimaryCtxRetain(&primary, device) != CUDA_SUCCESS)
    return false;
  // The reference is kept: releasing the last one would destroy the program's context.
  return primary == context;
}

}  // namespace

ContextState ProbeContext(const Driver& cuda, CUstream stream) {
  ContextState state;
  if (cuda.cuCtxGetCurrent(&state.context) != CUDA_SUCCESS || state.context == nullptr) return {};
  cuda.cuCtxGetDevice(&state.device);
  auto id = reinterpret_cast<unsigned long long>(state.context);  // NOLINT(google-runtime-int)
  if (cuda.cuCtxGetId == nullptr || cuda.cuCtxGetId(state.context, &id) == CUDA_SUCCESS)
    state.id = id;
  // It reports a sticky error as early as cuStreamQuery does, at a tenth of the cost, and is safe
  // in a capture.
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = cuda.cuStreamIsCapturing(stream, &capture);
  if (result != CUDA_SUCCESS && IsSticky(result)) state.sticky_error = result;
  state.capturing = result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
                    (result == CUDA_SUCCESS && capture != CU_STREAM_CAPTURE_STATUS_NONE);
  return state;
}

int SmShare(const Driver& cuda, const ContextState& context, CUstream stream) {
  if (cuda.cuCtxGetDevResource == nullptr || cuda.cuStreamGetGreenCtx == nullptr ||
      cuda.cuGreenCtxGetDevResource == nullptr)
    return 0;
  const RelaxedCapture relaxed(cuda);
  CUgreenCtx green = nullptr;
  if (stream != nullptr) cuda.cuStreamGetGreenCtx(stream, &green);
  CUdevResource share{};
  if (green != nullptr)
    cuda.cuGreenCtxGetDevResource(green, &share, CU_DEV_RESOURCE_TYPE_SM);
  else
    cuda.cuCtxGetDevResource(context.context, &share, CU_DEV_RESOURCE_TYPE_SM);
  int all = 0;
  cuda.cuDeviceGetAttribute(&all, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, context.device);
  const auto sms = static_cast<int>(share.sm.smCount);
  return sms < all ? sms : 0;
}

bool CaptureForbidsAllocation(const Driver& cuda) {
  CUdeviceptr block = 0;
  const CUresult result = cuda.cuMemAlloc(&block, 1);
  if (result == CUDA_SUCCESS) cuda.cuMemFree(block);
  return IsOneOf(result, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

int64_t FreeMemory(const Driver& cuda) {
  const RelaxedCapture relaxed(cuda);
  size_t free = 0;
  size_t total = 0;
  return cuda.cuMemGetInfo(&free, &total) == CUDA_SUCCESS ? static_cast<int64_t>(free) : -1;
}

BorrowedContext::BorrowedContext(const Driver& cuda, const ContextState& wanted)
    : cuda_(cuda),
      is_set_(wanted.context != nullptr && IsPrimary(cuda, wanted.device, wanted.context) &&
              cuda.cuCtxSetCurrent(wanted.context) == CUDA_SUCCESS) {}

BorrowedContext::~BorrowedContext() {
  if (is_set_) cuda_.cuCtxSetCurrent(nullptr);
}

CUresult AwaitContext(const Driver& cuda, int device, CUcontext context) {
  CUcontext current = nullptr;
  if (cuda.cuCtxGetCurrent(&current) != CUDA_SUCCESS) return CUDA_SUCCESS;
  if (context != current &&
      (!IsPrimary(cuda, device, context) || cuda.cuCtxSetCurrent(context) != CUDA_SUCCESS))
    return CUDA_SUCCESS;
  const RelaxedCapture relaxed(cuda);
  // An event can stand for the work of every stream. The default stream covers the blocking ones.
  CUevent event = nullptr;
  const bool by_event = cuda.cuCtxRecordEvent != nullptr &&
                        cuda.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
                        cuda.cuCtxRecordEvent(context, event) == CUDA_SUCCESS;
  const auto query = [&] {
    return by_event ? cuda.cuEventQuery(event) : cuda.cuStreamQuery(nullptr);
  };
  const double deadline = Now() + kFinalWaitSeconds;
  CUresult result = query();
  for (; result == CUDA_ERROR_NOT_READY && Now() < deadline; result = query()) usleep(200);
  if (event != nullptr) cuda.cuEventDestroy(event);
  cuda.cuCtxSetCurrent(current);
  return result;
}

}  // namespace gemmrepro
