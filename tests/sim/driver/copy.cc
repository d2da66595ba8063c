// Copies and fills.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <string>

#include "tests/sim/driver/private.h"
#include "tests/sim/driver/state.h"

namespace sim {
namespace {

// One side of a copy.
struct Rows {
  char* first;
  size_t pitch;
  bool on_device;

  bool Holds(size_t width, size_t height) const {
    if (!on_device) return first != nullptr;
    for (size_t row = 0; row < height; ++row) {
      if (!simIsMapped(first + row * pitch, width)) return false;
    }
    return true;
  }
};

Rows Side(CUmemorytype type, const void* host, CUdeviceptr device, size_t pitch, size_t offset) {
  char* base = Pointer(type == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(host) : device);
  const bool on_device =
      type == CU_MEMORYTYPE_UNIFIED ? simIsMapped(base, 1) : type != CU_MEMORYTYPE_HOST;
  return {base + offset, pitch, on_device};
}

Rows Host(const void* pointer) { return Side(CU_MEMORYTYPE_HOST, pointer, 0, 0, 0); }
Rows Device(CUdeviceptr address) { return Side(CU_MEMORYTYPE_DEVICE, nullptr, address, 0, 0); }
Rows Either(CUdeviceptr address) { return Side(CU_MEMORYTYPE_UNIFIED, nullptr, address, 0, 0); }

CUresult Copy(Rows to, Rows from, size_t width, size_t height, CUstream stream) {
  SIM_TRY(CheckContext());
  if (width == 0 || height == 0) return CUDA_SUCCESS;
  if (!to.Holds(width, height) || !from.Holds(width, height)) return CUDA_ERROR_INVALID_VALUE;
  SIM_TRY(Enqueue(stream, [=] {
    for (size_t row = 0; row < height; ++row) {
      std::memmove(to.first + row * to.pitch, from.first + row * from.pitch, width);
    }
  }));
  // Even an asynchronous copy waits for the stream when it goes to pageable memory.
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  SIM_TRY(cuStreamIsCapturing(stream, &capture));
  const bool waits = capture == CU_STREAM_CAPTURE_STATUS_NONE &&
                     (!simIsMapped(to.first, 1) || (IsAsync() && !simIsMapped(from.first, 1)));
  return waits ? Drain(stream) : CUDA_SUCCESS;
}

CUresult Wait(CUresult issued) { return issued != CUDA_SUCCESS ? issued : Drain(); }

// A memset that keeps a huge range uncommitted: its pages become private views of one small file.
void Fill(char* start, unsigned char value, size_t bytes) {
  constexpr size_t kPattern = 16 << 20;
  const int file = bytes >= 8 * kPattern ? memfd_create("fill", MFD_CLOEXEC) : -1;
  if (file >= 0 && write(file, std::string(kPattern, value).data(), kPattern) == kPattern) {
    const size_t head = -reinterpret_cast<uintptr_t>(start) % kPattern;
    std::memset(start, value, head);
    for (start += head, bytes -= head; bytes >= kPattern; start += kPattern, bytes -= kPattern) {
      if (mmap(start, kPattern, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
               file, 0) == MAP_FAILED) {
        break;
      }
    }
  }
  if (file >= 0) close(file);
  std::memset(start, value, bytes);
}

}  // namespace
}  // namespace sim

using namespace sim;

extern "C" {

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Copy(Either(to), Either(from), bytes, 1, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return Copy(Device(to), Host(from), bytes, 1, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Copy(Host(to), Device(from), bytes, 1, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Copy(Device(to), Device(from), bytes, 1, stream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  const Rows to = Side(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstPitch,
                       copy->dstY * copy->dstPitch + copy->dstXInBytes);
  const Rows from = Side(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcPitch,
                         copy->srcY * copy->srcPitch + copy->srcXInBytes);
  for (const size_t pitch : {to.pitch, from.pitch}) {
    if (copy->Height > 1 && (pitch < copy->WidthInBytes || pitch > INT32_MAX)) {
      return CUDA_ERROR_INVALID_VALUE;
    }
  }
  return Copy(to, from, copy->WidthInBytes, copy->Height, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  SIM_TRY(CheckContext());
  if (!simIsMapped(Pointer(to), bytes)) return CUDA_ERROR_INVALID_VALUE;
  if (bytes == 0) return CUDA_SUCCESS;
  return Enqueue(stream, [=] { Fill(Pointer(to), value, bytes); });
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return Wait(cuMemcpyAsync(to, from, bytes, nullptr));
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return Wait(cuMemcpyHtoDAsync(to, from, bytes, nullptr));
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return Wait(cuMemcpyDtoHAsync(to, from, bytes, nullptr));
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return cuMemcpyDtoDAsync(to, from, bytes, nullptr);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D* copy) { return Wait(cuMemcpy2DAsync(copy, nullptr)); }

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes) {
  return cuMemsetD8Async(to, value, bytes, nullptr);
}

}  // extern "C"
