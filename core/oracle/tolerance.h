#pragma once

#include "core/call/call.h"
#include "core/oracle/problem.h"

namespace gemmrepro {

// Whether cuBLAS may round the call's f32 inputs to TF32. `is_forced` is by NVIDIA_TF32_OVERRIDE.
bool MayUseTf32(const CallSpec& call, bool is_forced);
// What the call's types, modes and algorithm allow its arithmetic to lose. See docs/oracle.md.
Tolerance ToleranceOf(const CallRecord& part);

}  // namespace gemmrepro
