#pragma once

#include <string>
#include <vector>

namespace gemmrepro {

// Why a run intercepted nothing.
struct Silence {
  enum class Kind : uint8_t { kUnknownMajor, kStaticCublas, kCublasUnused, kNoCublas, kNoCuda };

  Kind kind;
  std::string file;  // The cuBLAS that was loaded, or the file that holds a static one.
};

// `modules` are the files that the run's processes had loaded, where they had loaded CUDA.
// `program` is the one that it started.
Silence ExplainSilence(const std::vector<std::string>& modules, const std::string& program);

}  // namespace gemmrepro
