// The work that a GPU would do.
#pragma once

#include <vector>

#include "tests/sim/lt/bugs.h"
#include "tests/sim/lt/device_memory.h"

namespace sim {

// Runs the whole launch. Leaves faults and hangs on the current context, and never throws.
void RunKernel(const Launch& launch, const Effects& effects);

// alpha * op(A) * op(B) for one batch, scales included: m x n values, column-major and packed.
// `alpha` has one value for each row. Throws Fault.
std::vector<Value> Multiply(const Launch& launch, const Effects& effects, int64_t batch,
                            const std::vector<Value>& alpha);

// op(A), and op(B) transposed: both have k columns. They throw Fault.
Matrix LeftOperand(const Launch& launch, int64_t batch);
Matrix RightOperand(const Launch& launch, int64_t batch);

}  // namespace sim
