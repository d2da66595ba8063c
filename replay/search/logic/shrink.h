// Finds a small problem size that still fails, where failure need not be monotonic in any
// dimension.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>

#include "core/call/spec.h"

namespace gemmrepro {

// Minimises m * n * k * batch. `start` is taken to fail and is never tried; no size is tried twice;
// no dimension grows or goes below 1, and one that starts below 1 is left alone. The result is the
// last size for which `still_fails` was true, or `start`. `stop` is asked before every trial. Small
// sizes are tried first, so few trials succeed.
Size Shrink(Size start, const std::function<bool(Size)>& still_fails,
            const std::function<bool()>& stop);

}  // namespace gemmrepro
