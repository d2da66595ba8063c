// What the simulated driver exports beyond cuda.h, for the libraries that play device code.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <functional>

extern "C" {

// Stands in for a kernel that faults with `error` on the current context.
void simRaiseFault(int error);

// Stands in for a kernel that never ends on the current context.
void simHang();

// Where a thread that hangs spends its time. It adds a byte to SIM_HANG_FILE every millisecond.
[[noreturn]] void simBlockForever();

// A kernel for cuLaunchKernel. Its one parameter is the error that it faults with, or 0. The
// simulated cuBLAS passes a SimWork as `extra` instead. A kernel queued behind a fault or a hang
// never runs.
CUfunction simKernel(const char* name);
struct SimWork {
  std::function<void()> run;
  bool counts_toward_delay = true;  // SIM_FAULT_DELAY counts a GEMM once.
};

// Whether a kernel may touch every one of these bytes.
bool simIsMapped(const void* address, size_t bytes);

// Makes device 0's primary context current if the thread has none, as the runtime does.
CUresult simEnsureContext();

}  // extern "C"
