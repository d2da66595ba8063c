#include "replay/record/silence.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "core/base/arithmetic.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/system/modules.h"

namespace gemmrepro {
namespace {

std::string NameOfFile(const std::string& path) { return std::filesystem::path(path).filename(); }

bool HoldsStaticCublas(const std::string& path) {
  // Every cuBLAS reads this variable, and no program that merely calls it has a reason to. It is
  // put together here so that this program does not hold it.
  const std::string marker = Format("CUBLAS_{}_DBG", "LOGINFO");
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.descriptor() < 0 || !std::filesystem::is_regular_file(path) ||
      file.ReadAt(0, 4) != "\177ELF")
    return false;
  for (int64_t at = 0; at < file.Size(); at += 8 * kMiB) {
    const std::string bytes = file.ReadAt(at, 8 * kMiB + std::ssize(marker));
    if (memmem(bytes.data(), bytes.size(), marker.data(), marker.size()) != nullptr) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> ExplainSilence(const std::vector<std::string>& modules,
                                        const std::string& program) {
  const auto shared = std::ranges::find_if(
      modules, [](const std::string& path) { return IsCublasName(NameOfFile(path)); });
  if (shared != modules.end() &&
      (MajorInName(NameOfFile(*shared)) < 10 || MajorInName(NameOfFile(*shared)) > 13)) {
    return {
        Format("nothing was intercepted: the program loaded {}, an unknown major of cuBLAS. "
               "gemmrepro {} knows 10 to 13.",
               NameOfFile(*shared), GEMMREPRO_VERSION)};
  }
  std::vector<std::string> candidates = modules;
  candidates.push_back(program);
  const auto holder = std::ranges::find_if(candidates, [](const std::string& path) {
    const std::string name = NameOfFile(path);
    return !IsCublasName(name) && !name.starts_with("libcuda.") && !name.starts_with("libcudnn") &&
           HoldsStaticCublas(path);
  });
  if (holder != candidates.end()) {
    return {Format("nothing was intercepted: cuBLAS is linked statically into {}, where no "
                   "preloaded library can see its calls.",
                   *holder),
            "Use a build that links cuBLAS dynamically (PyTorch 1.13 or later, or any from conda), "
            "or link your own program with -lgemmrepro_wrap. Or run it with CUBLASLT_LOG_LEVEL=2, "
            "and give the log to `gemmrepro import`."};
  }
  if (shared != modules.end()) {
    return {Format("nothing was intercepted: {} was loaded, but no handle was created and no GEMM "
                   "was made through it.",
                   NameOfFile(*shared)),
            "Kernels of Triton, CUTLASS and cuDNN do not go through cuBLAS, and a library opened "
            "with RTLD_DEEPBIND bypasses the hooks."};
  }
  return {Format("nothing was intercepted: no cuBLAS was loaded{}.",
                 modules.empty() ? ", and no CUDA driver either" : "")};
}

}  // namespace gemmrepro
