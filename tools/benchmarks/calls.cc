// Makes small cuBLAS calls back to back. For each line "LOOP hooked|direct COUNT" on stdin it
// prints "= SECONDS_PER_CALL", and for "memory" its resident bytes. Direct calls go around a
// preloaded library, so that one process can time itself with and without it.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <utility>

namespace {

constexpr size_t kWorkspaceBytes = 32 << 20;
constexpr float kOne = 1;
constexpr float kZero = 0;

void Check(int status) {
  if (status == 0) return;
  std::fprintf(stderr, "a CUDA or cuBLAS call returned %d\n", status);
  std::exit(2);
}

float* Zeros(size_t bytes) {
  void* memory = nullptr;
  Check(cudaMalloc(&memory, bytes));
  Check(cudaMemset(memory, 0, bytes));
  return static_cast<float*>(memory);
}

struct Functions {
  decltype(&cublasSgemm) sgemm = cublasSgemm;
  decltype(&cublasSetStream) set_stream = cublasSetStream;
  decltype(&cublasSetWorkspace) set_workspace = cublasSetWorkspace;
  decltype(&cublasLtMatmul) matmul = cublasLtMatmul;
  decltype(&cublasLtMatmulAlgoGetHeuristic) heuristic = cublasLtMatmulAlgoGetHeuristic;
};

Functions Direct() {
  const auto bind = [](auto& function, const char* soname, const char* symbol) {
    void* found = dlvsym(dlopen(soname, RTLD_LAZY | RTLD_NOLOAD), symbol, soname);
    Check(found == nullptr ? -1 : 0);
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(found);
  };
  Functions direct;
  bind(direct.sgemm, "libcublas.so.13", "cublasSgemm_v2");
  bind(direct.set_stream, "libcublas.so.13", "cublasSetStream_v2");
  bind(direct.set_workspace, "libcublas.so.13", "cublasSetWorkspace_v2");
  bind(direct.matmul, "libcublasLt.so.13", "cublasLtMatmul");
  bind(direct.heuristic, "libcublasLt.so.13", "cublasLtMatmulAlgoGetHeuristic");
  return direct;
}

// The driver's hooks cannot be gone around, and are told only to forward.
void SetTimeline(bool is_on) {
  using Configure = int (*)(const char*, const char*);
  static const auto configure =
      reinterpret_cast<Configure>(dlsym(RTLD_DEFAULT, "gemmrepro_configure"));
  static bool was_on = true;
  if (configure != nullptr && std::exchange(was_on, is_on) != is_on)
    configure("no-timeline", is_on ? "0" : "1");
}

class Problem {
 public:
  Problem() {
    Check(cublasCreate(&handle_));
    Check(cublasLtCreate(&lt_));
    Check(cublasLtMatmulDescCreate(&desc_, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    Check(cublasLtMatrixLayoutCreate(&layout_, CUDA_R_16F, 64, 64, 64));
    Check(cublasLtMatmulPreferenceCreate(&preference_));
    Choose(Direct());
  }

  void Prepare(const Functions& f) const {
    Check(f.set_stream(handle_, nullptr));
    Check(f.set_workspace(handle_, workspace_, kWorkspaceBytes));
  }

  void Sgemm(const Functions& f, int m, int n) const {
    Check(f.sgemm(handle_, CUBLAS_OP_N, CUBLAS_OP_N, m, n, 32, &kOne, a_, 32, b_, 32, &kZero, c_,
                  32));
  }

  void Choose(const Functions& f) {
    int found = 0;
    Check(f.heuristic(lt_, desc_, layout_, layout_, layout_, layout_, preference_, 1, &choice_,
                      &found));
  }

  void Matmul(const Functions& f) const {
    Check(f.matmul(lt_, desc_, &kOne, a_, layout_, b_, layout_, &kZero, c_, layout_, c_, layout_,
                   &choice_.algo, workspace_, kWorkspaceBytes, nullptr));
  }

 private:
  float* a_ = Zeros(8192);
  float* b_ = Zeros(8192);
  float* c_ = Zeros(8192);
  float* workspace_ = Zeros(kWorkspaceBytes);
  cublasHandle_t handle_ = nullptr;
  cublasLtHandle_t lt_ = nullptr;
  cublasLtMatmulDesc_t desc_ = nullptr;
  cublasLtMatrixLayout_t layout_ = nullptr;
  cublasLtMatmulPreference_t preference_ = nullptr;
  cublasLtMatmulHeuristicResult_t choice_{};
};

double ResidentBytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

void Answer(double value) {
  std::printf("= %.9g\n", value);
  std::fflush(stdout);
}

}  // namespace

int main() {
  Problem problem;
  const std::map<std::string, Functions> routes = {{"hooked", {}}, {"direct", Direct()}};
  int distinct = 0;
  using F = const Functions&;
  const std::map<std::string, std::function<void(F)>> loops = {
      {"sgemm", [&](F f) { problem.Sgemm(f, 32, 32); }},
      {"matmul", [&](F f) { problem.Matmul(f); }},
      // With the other hooked calls that PyTorch makes for each.
      {"prepared_sgemm", [&](F f) { problem.Prepare(f), problem.Sgemm(f, 32, 32); }},
      {"chosen_matmul", [&](F f) { problem.Choose(f), problem.Matmul(f); }},
      // Recorded in full and never the same, but no work for the GPU.
      {"empty", [&](F f) { problem.Sgemm(f, 0, ++distinct); }},
  };
  for (std::string name; std::cin >> name;) {
    if (name == "memory") {
      Answer(ResidentBytes());
      continue;
    }
    std::string route;
    int count = 0;
    std::cin >> route >> count;
    const auto& loop = loops.at(name);
    const Functions& functions = routes.at(route);
    SetTimeline(route == "hooked");
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) loop(functions);
    Check(cudaDeviceSynchronize());
    Answer(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count);
  }
}
