#pragma once

#include <string>
#include <vector>

namespace gemmrepro {

// The copies of libcublas to try, in order. With `place`, a folder, an installation's root or the
// file itself, it is that one alone; else it throws Error. With none: LD_LIBRARY_PATH, the active
// Python environment, the system's libraries, then the CUDA toolkit.
std::vector<std::string> FindCublas(const std::string& place);
// The files among those, and the copies in the toolkits of other versions, each once.
std::vector<std::string> InstalledCopies();

}  // namespace gemmrepro
