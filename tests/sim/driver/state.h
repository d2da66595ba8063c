// The simulated driver's devices and contexts.
#pragma once

#include <cuda.h>

#include <functional>
#include <mutex>
#include <string>

// A device together with its primary context, the only kind there is.
struct CUctx_st {
  int ordinal = 0;
  std::string name;
  int capability = 0;
  int sm_count = 0;
  size_t total_bytes = 0;
  size_t used_bytes = 0;
  int references = 0;
  int resets = 0;

  CUresult error = CUDA_SUCCESS;    // Sticky, and visible to the host.
  CUresult pending = CUDA_SUCCESS;  // Raised by a kernel, not yet visible.
  int launches_left = 0;            // Until `pending` becomes visible.
  int polls = 0;                    // Queries since the last launch.
  bool hung = false;

  bool Stalled() const { return hung || error != CUDA_SUCCESS || pending != CUDA_SUCCESS; }
};

// Returns the expression's value from the enclosing function unless it is CUDA_SUCCESS.
#define SIM_TRY(expression)                                                          \
  do {                                                                               \
    if (const CUresult result = (expression); result != CUDA_SUCCESS) return result; \
  } while (false)

namespace sim {

inline char* Pointer(CUdeviceptr address) { return reinterpret_cast<char*>(address); }

// Guards all driver state. Never held while a kernel runs or a synchronisation blocks.
std::unique_lock<std::recursive_mutex> Lock();

// Null if there is no such device or the driver is not initialised.
CUcontext FindDevice(int ordinal);

// This thread's context, or null.
CUcontext Current();

// Why this thread cannot use its context: no cuInit, no context, or the sticky error.
CUresult CheckContext();

// Waits for the current context's work: reveals a delayed fault, and never returns after a hang.
// Under SIM_ASYNC, the other streams may still have work once that of `only` is done.
CUresult Drain(CUstream only = nullptr);
void RunQueuedWork(CUstream only);
bool IsAsync();
// For SIM_HOLD_MEMORY.
void HoldMemoryIfAsked();

// Does `work` in stream order, or adds it to the graph that `stream` is capturing.
CUresult Enqueue(CUstream stream, const std::function<void()>& work);

// Enqueues it, and brings a delayed fault one step closer.
CUresult EnqueueKernel(CUstream stream, const std::function<void()>& kernel);

// Fails, and invalidates the capture, if a capture in progress forbids this thread to allocate.
CUresult CheckUnsafeCall();

}  // namespace sim
