// The main() of an exported CUDA source, in two halves: its memory, and its call.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/base/text.h"
#include "core/call/call.h"

namespace gemmrepro {

struct CudaProgram {
  template <class... Args>
  void Line(fmt::format_string<Args...> format, Args&&... args) {
    const std::string line = Format(format, std::forward<Args>(args)...);
    body += (line.empty() ? "" : "  ") + line + "\n";
  }

  std::string body;
  std::vector<std::string> caveats;
};

// Declares `products`, and a pointer for each buffer that the call has, under its role's name.
void WriteBuffers(const Call& call, CudaProgram& program);

}  // namespace gemmrepro
