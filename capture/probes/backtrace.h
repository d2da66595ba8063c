#pragma once

#include <vector>

#include "capture/journal/event.h"

namespace gemmrepro {

Frame FrameAt(uint64_t address);
// This thread's innermost frames outside the library.
std::vector<Frame> Backtrace();

}  // namespace gemmrepro
