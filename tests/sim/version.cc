#include "tests/sim/version.h"

namespace sim {

// A program with the real cuBLAS linked into it can be recognised by this string.
[[gnu::used, gnu::retain]] static const char kMarker[] = "CUBLAS_LOGINFO_DBG";

int Version() { return SIM_VERSION; }

}  // namespace sim
