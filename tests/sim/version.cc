#include "tests/sim/version.h"

#include <cstddef>

namespace sim {

// A program with the real cuBLAS linked into it can be recognised by this string.
[[gnu::used, gnu::retain]] static const char kMarker[] = "CUBLAS_LOGINFO_DBG";

#define QUOTED(number) #number
#define TEXT_OF(number) QUOTED(number)
// A test makes another release by changing these digits in a copy of the library.
static const volatile char kVersion[] = "SIM_VERSION=" TEXT_OF(SIM_VERSION);

int Version() {
  int version = 0;
  for (size_t i = sizeof("SIM_VERSION"); kVersion[i] != 0; ++i)
    version = 10 * version + kVersion[i] - '0';
  return version;
}

}  // namespace sim
