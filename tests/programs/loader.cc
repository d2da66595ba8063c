// Links no CUDA. Takes pairs of arguments:
//   plugin FILE     loads it with RTLD_LOCAL and has it make its calls, with m = 5, then 6, ...
//   global FILE     loads it with RTLD_GLOBAL
//   dlsym FILE      loads that libcublas, and makes a refused call through dlsym
//   probe SYMBOL    prints whether RTLD_DEFAULT finds it
#include <cublas_v2.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

void* Need(void* result) {
  if (result != nullptr) return result;
  std::fprintf(stderr, "%s\n", dlerror());
  std::exit(2);
}

template <class Function>
Function* Find(void* library, const char* symbol) {
  return reinterpret_cast<Function*>(Need(dlsym(library, symbol)));
}

void CallThroughDlsym(void* library) {
  cublasHandle_t handle = nullptr;
  const float one = 1;
  Find<decltype(cublasCreate)>(library, "cublasCreate_v2")(&handle);
  std::printf("status %d\n", Find<decltype(cublasSgemm)>(library, "cublasSgemm_v2")(
                                 handle, CUBLAS_OP_N, CUBLAS_OP_N, -1, 2, 3, &one, nullptr, 1,
                                 nullptr, 3, &one, nullptr, 1));
}

}  // namespace

int main(int argc, char** argv) {
  int m = 5;
  for (int i = 1; i + 1 < argc; i += 2) {
    const std::string_view action = argv[i];
    const char* name = argv[i + 1];
    if (action == "probe") {
      const bool found = dlsym(RTLD_DEFAULT, name) != nullptr;
      std::printf("%s, %s\n", found ? "found" : "absent", dlerror() ? "error" : "no error");
      continue;
    }
    void* library = Need(dlopen(name, RTLD_NOW | (action == "global" ? RTLD_GLOBAL : RTLD_LOCAL)));
    if (action == "plugin") Find<void(int)>(library, "MakeBothCalls")(m++);
    if (action == "dlsym") CallThroughDlsym(library);
  }
}
