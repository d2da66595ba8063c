// Asks for a cuBLAS handle, and prints the status.
#include <iostream>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int cublasCreate_v2(void** handle);

int main() {
  void* handle = nullptr;
  std::cout << "status " << cublasCreate_v2(&handle) << '\n';
}
