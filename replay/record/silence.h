#pragma once

#include <string>
#include <vector>

namespace gemmrepro {

// Why a run intercepted nothing, and what to do about it. `modules` are the files that its
// processes had loaded, where they had loaded CUDA; `program` is the one that it started.
std::vector<std::string> ExplainSilence(const std::vector<std::string>& modules,
                                        const std::string& program);

}  // namespace gemmrepro
