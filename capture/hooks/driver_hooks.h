// The hooks of the CUDA driver. A program gets its functions in three ways, and each is given a
// hook in place of the real one:
//
//  - from dlsym, as the CUDA runtime gets cuGetProcAddress (loader.cc)
//  - from cuGetProcAddress, as the runtime gets all the rest
//  - by linking libcuda, in which case its table of imports is rewritten (driver_imports.cc)
//
// The library exports none of their names. Some programs have variables that are called so.
#pragma once

#include "capture/timeline/driver_functions.h"

namespace gemmrepro {

// Whether hooks are handed out. It is decided once.
bool DriverIsHooked();
// A function to call in place of `next`, which is the driver's or another interposer's.
void* HookOfDriver(DriverSymbol symbol, void* next);

}  // namespace gemmrepro
