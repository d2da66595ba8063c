#include "replay/record/silence.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "core/base/arithmetic.h"
#include "core/base/file.h"
#include "core/base/one_of.h"
#include "core/base/text.h"
#include "core/system/modules.h"

namespace gemmrepro {
namespace {

std::string NameOfFile(const std::string& path) { return std::filesystem::path(path).filename(); }

bool HoldsStaticCublas(const std::string& path) {
  // Every cuBLAS reads this variable, and no program that merely calls it has a reason to.
  constexpr std::string_view kMarker = "CUBLAS_LOGINFO_DBG";
  const File file = File::TryOpen(path, O_RDONLY);
  if (!file || !std::filesystem::is_regular_file(path) || file.ReadAt(0, 4) != "\177ELF")
    return false;
  for (int64_t at = 0; at < file.Size(); at += 8 * kMiB) {
    const std::string bytes =
        file.ReadAt(at, std::min(8 * kMiB + std::ssize(kMarker), file.Size() - at));
    if (memmem(bytes.data(), bytes.size(), kMarker.data(), kMarker.size()) != nullptr) return true;
  }
  return false;
}

bool RunsAsAnother(const std::string& program) {
  struct stat status{};
  return stat(program.c_str(), &status) == 0 && ReadHead(program, 4) == "\177ELF" &&
         (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
          ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()));
}

}  // namespace

Silence ExplainSilence(const std::vector<std::string>& modules, const std::string& program) {
  using enum Silence::Kind;
  const auto shared = std::ranges::find_if(
      modules, [](const std::string& path) { return IsCublasName(NameOfFile(path)); });
  const std::string cublas = shared != modules.end() ? NameOfFile(*shared) : "";
  if (!cublas.empty() && !IsOneOf(MajorInName(cublas), 10, 11, 12, 13))
    return {kUnknownMajor, cublas};
  std::vector<std::string> candidates = modules;
  candidates.push_back(program);
  for (const std::string& path : candidates) {
    const std::string name = NameOfFile(path);
    const bool is_nvidias =
        IsCublasName(name) || name.starts_with("libcuda.") || name.starts_with("libcudnn");
    // gemmrepro names that variable in its advice.
    if (!is_nvidias && name != "gemmrepro" && HoldsStaticCublas(path)) return {kStaticCublas, path};
  }
  if (modules.empty() && RunsAsAnother(program)) return {kSetuid, program};
  if (!cublas.empty()) return {kCublasUnused, cublas};
  return {modules.empty() ? kNoCuda : kNoCublas};
}

}  // namespace gemmrepro
