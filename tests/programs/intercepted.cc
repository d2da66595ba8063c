// Links cuBLAS statically, and sends one refused call through gemmrepro_intercept.
#include <cstdio>
#include <string_view>

#include "gemmrepro/capture.h"
#include "tests/programs/gemms.h"

namespace {

void* Lookup(const char* symbol) {
  const std::string_view name = symbol;
  if (name == "cublasSgemm_v2") return reinterpret_cast<void*>(cublasSgemm);
  if (name == "cublasGetProperty") return reinterpret_cast<void*>(cublasGetProperty);
  return nullptr;
}

}  // namespace

int main() {
  if (gemmrepro_intercept("cublasGetProperty", Lookup) == nullptr)
    std::puts(gemmrepro_last_error());
  void* hook = gemmrepro_intercept("cublasSgemm_v2", Lookup);
  std::printf("status %d\n", Gemms().Classic(-3, reinterpret_cast<decltype(&cublasSgemm)>(hook)));
}
