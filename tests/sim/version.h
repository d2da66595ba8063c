// The cuBLAS release that a library plays. Only version.cc is compiled once per release.
#pragma once

namespace sim {

// major * 10000 + minor * 100 + patch.
int Version();

inline int Major() { return Version() / 10000; }

}  // namespace sim
