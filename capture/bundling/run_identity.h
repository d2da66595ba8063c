// Which run a process belongs to. The processes of one run share a folder, and write one bundle of
// a failure that they all see.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace gemmrepro {

// `record` passes "<run id>:<its own token>" to its program in this variable.
inline constexpr const char* kRunVariable = "GEMMREPRO_RUN";

struct RunIdentity {
  std::string id;
  uint64_t recorder = 0;
};

// The job that a launcher says this rank belongs to.
std::optional<std::string> LauncherJobId();
// The token of the `record` that this process runs under, or 0.
uint64_t RecorderFromEnvironment();
// Without `record` and without a launcher, a process group is a run.
RunIdentity RunFromEnvironment();

// A random number above 0, to name something by.
uint64_t NewToken();

}  // namespace gemmrepro
