#include "core/cuda/cublas.h"

namespace gemmrepro {

void Cublas::Bind(const std::function<void*(const char*)>& lookup) {
#define GEMMREPRO_BIND(name, ...) name = reinterpret_cast<decltype(name)>(lookup(#name));
  GEMMREPRO_CUBLAS_FUNCTIONS(GEMMREPRO_BIND)
#undef GEMMREPRO_BIND
  for (size_t i = 0; i < kEntries.size(); ++i)
    entries.at(i) = lookup(std::string(kEntries[i].symbol).c_str());
  for (size_t i = 0; i < kHandleModes.size(); ++i) {
    get_mode[i] = reinterpret_cast<GetMode*>(lookup(kHandleModes[i].get));
    set_mode[i] = reinterpret_cast<SetMode*>(lookup(kHandleModes[i].set));
  }
  const auto get_property =
      cublasLtGetProperty != nullptr ? cublasLtGetProperty : cublasGetProperty;
  version = 0;
  for (int part = 0; get_property != nullptr && part < 3; ++part) {
    int value = 0;
    get_property(part, &value);
    version = version * 100 + value % 100;
  }
}

}  // namespace gemmrepro
