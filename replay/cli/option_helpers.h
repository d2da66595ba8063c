// The options that several commands share. Only main.cc compiles this.
#pragma once

#include <CLI/CLI.hpp>
#include <string>

namespace gemmrepro {

inline constexpr const char* kCublasHelp =
    "The cuBLAS to use: its folder, the root of its installation, or a version, which pip fetches "
    "if need be";
inline constexpr const char* kOutputNames = "-o,--out,--output";
inline constexpr const char* kTimeoutHelp = "How long one call may take before it counts as a hang";
inline constexpr const char* kShardHelp =
    "One part of N (default: by the rank of srun or mpirun, and the Slurm array)";

inline void AddJson(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print one JSON object");
}

inline void AddSeconds(CLI::App& command, const std::string& name, double& seconds,
                       const std::string& help, double most = 86400) {
  command.add_option(name, seconds, help)
      ->type_name("SECONDS")
      ->check(CLI::Range(0.01, most).description(""));
}

// Takes one value each time that it is given.
template <class Value>
CLI::Option* AddValue(CLI::App& command, const char* name, Value& value, const char* type,
                      const char* help) {
  return command.add_option(name, value, help)->type_name(type)->allow_extra_args(false);
}

}  // namespace gemmrepro
