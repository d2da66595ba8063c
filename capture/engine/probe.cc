#include "capture/engine/probe.h"

#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/clock.h"
#include "core/call/geometry.h"

namespace gemmrepro {
namespace {

constexpr uint64_t kPage = 2 * kMiB;
constexpr double kFinalWaitSeconds = 2;

struct Range {
  CUdeviceptr start = 0;
  size_t size = 0;
  Memory memory = Memory::kUnknown;
};

// Cheaper than cuMemGetAddressRange, and it still answers after a fault.
Range RangeAt(const Driver& cuda, uint64_t address) {
  Range range;
  unsigned type = 0;
  unsigned managed = 0;
  std::array attributes = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                           CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, 4> values = {&range.start, &range.size, &type, &managed};
  if (cuda.cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), address) !=
      CUDA_SUCCESS)
    return {};
  range.memory = type == 0                    ? Memory::kNotCuda
                 : managed != 0               ? Memory::kManaged
                 : type == CU_MEMORYTYPE_HOST ? Memory::kPinned
                                              : Memory::kDevice;
  return range;
}

// The range of virtual memory is its whole reservation, of which only a part may be mapped.
void TrimToMapped(const Driver& cuda, Pointer& pointer, int64_t bytes) {
  const uint64_t last = pointer.address + std::min(bytes, pointer.available) - 1;
  if (bytes <= 0 || last / kPage == pointer.address / kPage ||
      RangeAt(cuda, last).memory != Memory::kNotCuda)
    return;
  uint64_t end = last / kPage * kPage;
  while (end > pointer.address + kPage && RangeAt(cuda, end - 1).memory == Memory::kNotCuda)
    end -= kPage;
  pointer.available = static_cast<int64_t>(end - pointer.address);
}

// Returns whether the range could be a reservation of virtual memory.
bool Locate(const Range& range, Pointer& pointer) {
  pointer.memory = range.memory;
  if (range.memory == Memory::kNotCuda || pointer.address - range.start >= range.size) return false;
  pointer.available = static_cast<int64_t>(range.start + range.size - pointer.address);
  return range.memory == Memory::kDevice && (range.start | range.size) % kPage == 0;
}

bool OnThisStack(uint64_t address) {
  return address - reinterpret_cast<uint64_t>(__builtin_frame_address(0)) < 64 * kKiB;
}

void ReadHostScalar(const Driver* cuda, Call& call, Role role, Scalar& scalar) {
  Pointer& pointer = call.pointers[role];
  if (!pointer || IntendedUse(call, role) != Use::kHost) return;
  if (cuda != nullptr && !OnThisStack(pointer.address))
    Locate(RangeAt(*cuda, pointer.address), pointer);
  if (pointer.memory == Memory::kDevice || IsGrouped(FormOf(call.entry))) return;
  scalar = ReadScalar(reinterpret_cast<const void*>(pointer.address), call[Setting::scale_type]);
}

bool IsPrimary(const Driver& cuda, int device, CUcontext context) {
  unsigned flags = 0;
  int active = 0;
  CUcontext primary = nullptr;
  return cuda.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active != 0 &&
         cuda.cuDevicePrimaryCtxRetain(&primary, device) == CUDA_SUCCESS && primary == context;
}

}  // namespace

ContextState ProbeContext(const Driver& cuda, CUstream stream) {
  ContextState state;
  if (cuda.cuCtxGetCurrent(&state.context) != CUDA_SUCCESS || state.context == nullptr) return {};
  cuda.cuCtxGetDevice(&state.device);
  // It reports a sticky error as early as cuStreamQuery does, at a tenth of the cost, and is safe
  // in a capture.
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = cuda.cuStreamIsCapturing(stream, &capture);
  if (result != CUDA_SUCCESS && IsSticky(result)) state.sticky_error = result;
  state.capturing = result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
                    (result == CUDA_SUCCESS && capture != CU_STREAM_CAPTURE_STATUS_NONE);
  return state;
}

void ProbePointer(const Driver& cuda, Pointer& pointer, int64_t bytes) {
  if (pointer && Locate(RangeAt(cuda, pointer.address), pointer))
    TrimToMapped(cuda, pointer, bytes);
}

void ProbeBuffers(const Driver* cuda, Call& call) {
  ReadHostScalar(cuda, call, Role::alpha, call.alpha);
  ReadHostScalar(cuda, call, Role::beta, call.beta);
  if (cuda == nullptr) return;
  for (size_t i = 0; i < kRoles.size(); ++i) {
    const auto role = static_cast<Role>(i);
    Pointer& pointer = call.pointers[role];
    if (!pointer ||
        ((role == Role::alpha || role == Role::beta) && IntendedUse(call, role) != Use::kInput))
      continue;
    if (role == Role::d && InPlace(call)) {
      pointer = call.pointers[Role::c];
    } else if (Locate(RangeAt(*cuda, pointer.address), pointer)) {
      TrimToMapped(*cuda, pointer, ExtentOf(call, role).high);
    }
    // Memory that a graph allocates is not mapped until the graph runs.
    if (call.in_graph_capture && pointer.memory == Memory::kNotCuda)
      pointer.memory = Memory::kUnknown;
  }
}

int64_t FreeMemory(const Driver& cuda) {
  const RelaxedCapture relaxed(cuda);
  size_t free = 0;
  size_t total = 0;
  return cuda.cuMemGetInfo(&free, &total) == CUDA_SUCCESS ? static_cast<int64_t>(free) : -1;
}

int FinalError(const Driver& cuda, int device, CUcontext context) {
  CUcontext current = nullptr;
  if (cuda.cuCtxGetCurrent(&current) != CUDA_SUCCESS) return 0;
  if (context != current &&
      (!IsPrimary(cuda, device, context) || cuda.cuCtxSetCurrent(context) != CUDA_SUCCESS))
    return 0;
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
  return IsSticky(result) ? result : 0;
}

}  // namespace gemmrepro
