// What each generation of GPU, driver and cuBLAS can do.
#pragma once

#include <optional>
#include <string>

#include "core/call/call.h"

namespace gemmrepro {

// "compute capability 9.0".
std::string CapabilityText(int capability);
// A clause such as "FP8 needs compute capability 8.9 or more".
std::optional<std::string> WhatGpuLacks(const CallRecord& call, int capability);
std::optional<std::string> WhatLibraryLacks(const CallRecord& call, int version);

struct FirstSupport {
  int cublas_version;
  const char* cuda;
};

// The first cuBLAS with machine code that runs on this GPU.
FirstSupport FirstCublasFor(int capability);
// The oldest GPU that a version still supports.
int OldestCapabilityOf(int cublas_version);

}  // namespace gemmrepro
