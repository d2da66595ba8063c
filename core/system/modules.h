// The shared objects that this process has loaded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gemmrepro {

struct Module {
  std::string path;      // As the loader opened it. The program's own comes first.
  std::string build_id;  // In hex; may be empty.

  std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
};

std::vector<Module> LoadedModules();

// Empty for a file that is missing or has none.
std::string BuildIdOfFile(const std::string& path);

// For this machine's own symbols only: a crafted one can demangle to gigabytes.
std::string Demangled(const std::string& symbol);

// A kernel's symbol, demangled and cut to a length that can be shown.
std::string KernelName(const std::string& symbol);

struct FunctionSymbol {
  std::string name;  // Mangled.
  uint64_t start = 0;
};

// From the file's full table of symbols, which the loader does not know. Addresses are the file's
// own. Nothing where it is stripped.
std::optional<FunctionSymbol> FunctionInFile(const std::string& path, uint64_t address);

// For libcublas.so.13, libcublasLt.so.13 and a wheel's renamed libcublas-1a2b3c.so.11.
bool IsCublasName(std::string_view name);
// 13 for those of major 13; 0 where the name does not say.
int MajorInName(std::string_view name);

}  // namespace gemmrepro
