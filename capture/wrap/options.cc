// Run by the build: writes the linker options that go with libgemmrepro_wrap.a.
#include <fstream>

#include "capture/wrap/symbols.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::ofstream file(argv[1]);
  // --undefined pulls a function out of its archive, but also makes a weak reference to it strong.
  // An older cuBLAS lacks some functions, so each may stay unresolved.
#define GEMMREPRO_KEEP(name, ...) \
  file << "--undefined=" #name " --ignore-unresolved-symbol=" #name "\n";
#define GEMMREPRO_WRAP(name, ...) \
  file << "--wrap=" #name " ";    \
  GEMMREPRO_KEEP(name)
  GEMMREPRO_ENTRIES(GEMMREPRO_WRAP)
  GEMMREPRO_HELPERS(GEMMREPRO_KEEP)
  return file.flush() ? 0 : 1;
}
