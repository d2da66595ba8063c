// Questions to the driver that neither wait, touch device memory nor consume an error.
#pragma once

#include "core/cuda/driver.h"

namespace gemmrepro {

struct ContextState {
  CUcontext context = nullptr;
  uint64_t id = 0;  // Never reused, as an address is. 0 where unknown.
  int device = -1;
  int sticky_error = 0;
  bool capturing = false;
};

ContextState ProbeContext(const Driver& cuda, CUstream stream);
// The thread's context, at half that cost. Null if it is dead, or the stream is being captured.
inline CUcontext ContextIfOrdinary(const Driver& cuda, CUstream stream) {
  CUcontext context = nullptr;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  const bool is_ordinary = cuda.cuCtxGetCurrent(&context) == CUDA_SUCCESS && context != nullptr &&
                           cuda.cuStreamIsCapturing(stream, &capture) == CUDA_SUCCESS &&
                           capture == CU_STREAM_CAPTURE_STATUS_NONE;
  return is_ordinary ? context : nullptr;
}
// How many SMs the context or the stream has, where that is not all of its GPU's. Else 0.
int SmShare(const Driver& cuda, const ContextState& context, CUstream stream);
// Whether a graph capture forbids this thread to allocate memory. To ask ruins such a capture, so
// it is only for after a call that has done that already.
bool CaptureForbidsAllocation(const Driver& cuda);
// -1 where the driver does not say.
int64_t FreeMemory(const Driver& cuda);
// Waits a bounded time for the context's work. Returns its sticky error, or CUDA_ERROR_NOT_READY.
// It ruins a graph capture. A context that is not this thread's is made current meanwhile, if it is
// still alive.
CUresult AwaitContext(const Driver& cuda, int device, CUcontext context);

// While it lives, a thread that has no context yet has that one, if it is its GPU's live primary
// one.
class BorrowedContext {
 public:
  BorrowedContext(const Driver& cuda, const ContextState& wanted);
  BorrowedContext(const BorrowedContext&) = delete;
  BorrowedContext& operator=(const BorrowedContext&) = delete;
  ~BorrowedContext();

 private:
  const Driver& cuda_;
  bool is_set_;
};

// While it lives, this thread's calls do not invalidate another thread's graph capture.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& cuda) : cuda_(cuda) { Exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { Exchange(); }

 private:
  void Exchange() {
    if (cuda_.cuThreadExchangeStreamCaptureMode != nullptr)
      cuda_.cuThreadExchangeStreamCaptureMode(&mode_);
  }

  const Driver& cuda_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace gemmrepro
