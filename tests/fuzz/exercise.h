#pragma once

#include <string_view>

#include "proto/read/bundle.h"

namespace gemmrepro {

// Aborts, which a fuzzer reports, unless `holds`.
void Require(bool holds, std::string_view promise);
void RequirePrintable(std::string_view text);
// Puts a bundle that passed validation through everything that needs no GPU.
void Exercise(const Bundle& bundle);

}  // namespace gemmrepro
