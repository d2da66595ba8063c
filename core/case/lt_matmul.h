#pragma once

#include <optional>

#include "core/case/case.h"

namespace gemmrepro {

// The subject's product as a call of cublasLtMatmul, whose algorithm can be chosen. A classic call
// keeps its buffers, and a query of the heuristic gets some. Nothing for a grouped call.
std::optional<Case> AsLtMatmul(const Case& subject);

}  // namespace gemmrepro
