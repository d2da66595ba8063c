// Names the kernel that faulted, from the light core dump that the CUDA driver can write.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/temporary_folder.h"

namespace gemmrepro {

struct Culprit {
  std::string kernel;  // Demangled. Empty where the dump does not show which it was.
  int cuda_error = 0;
  int pid = 0;
};

// A private temporary folder for dumps, which goes with them when this does.
class DumpFolder {
 public:
  // Under these a fault writes a dump here, with no memory in it, and aborts the process.
  std::vector<std::pair<std::string, std::string>> Variables() const;
  std::vector<Culprit> Culprits() const;

 private:
  TemporaryFolder folder_;
};

}  // namespace gemmrepro
