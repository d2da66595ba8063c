#pragma once

#include <string>

#include "proto/bundle.h"

namespace gemmrepro {

// The bundle in a file, or on stdin for "-".
Bundle OpenInput(const std::string& path);
// Throws Error if writing `output` would replace `input`, or cannot succeed.
void CheckOutput(const std::string& input, const std::string& output);

}  // namespace gemmrepro
