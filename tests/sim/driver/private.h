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

// Runs `kernel` at once, or at each graph launch if `stream` is capturing. A kernel queued behind a
// fault or a hang never runs. Each launch brings a delayed fault one step closer.
CUresult simLaunch(CUstream stream, const std::function<void()>& kernel);

// Whether a kernel may touch every one of these bytes.
bool simIsMapped(const void* address, size_t bytes);

// Makes device 0's primary context current if the thread has none, as the runtime does.
CUresult simEnsureContext();

}  // extern "C"
