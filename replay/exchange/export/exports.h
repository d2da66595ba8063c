// A bundle as files that need no gemmrepro.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "proto/read/bundle.h"

namespace gemmrepro {

struct Source {
  std::string text;
  // Where it departs from the recorded call. The text begins with them too.
  std::vector<std::string> caveats;
};

// Each exits 0 if the call passes, 1 if it fails, and 125 if it cannot tell.
Source CudaSource(const pb::Manifest& manifest);
// Throws Error if PyTorch has no such product at all.
Source TorchScript(const pb::Manifest& manifest);
// One file for each stored operand. Returns their paths.
std::vector<std::string> WriteNpyFiles(const Bundle& bundle, const std::string& folder);

}  // namespace gemmrepro
