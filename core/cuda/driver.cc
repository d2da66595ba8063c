#include "core/cuda/driver.h"

#include "core/call/names.h"

namespace gemmrepro {
namespace {

// An older driver has only the first version of a function. Where the two differ in more than
// behaviour, the second is older than any driver that gemmrepro supports.
void* Find(const SymbolLookup& lookup, std::string name) {
  void* function = lookup(name.c_str());
  if (function != nullptr || !name.starts_with("cuEventElapsedTime_v")) return function;
  name.resize(name.rfind('_'));
  return lookup(name.c_str());
}

}  // namespace

bool Driver::Bind(const SymbolLookup& lookup) {
  bool complete = true;
#define GEMMREPRO_QUOTE(name) #name
#define GEMMREPRO_BIND(name) \
  name = reinterpret_cast<decltype(name)>(Find(lookup, GEMMREPRO_QUOTE(name)));
#define GEMMREPRO_REQUIRE(name) GEMMREPRO_BIND(name) complete &= (name) != nullptr;
  GEMMREPRO_DRIVER_FUNCTIONS(GEMMREPRO_REQUIRE)
  GEMMREPRO_OPTIONAL_DRIVER_FUNCTIONS(GEMMREPRO_BIND)
  return complete;
}

Queue NewQueue(const Driver& cuda) {
  CUstream stream = nullptr;
  Check(cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "creating a stream");
  return {cuda, stream};
}

CudaError::CudaError(CUresult code, std::string_view doing)
    : Error("{} while {}", CudaErrorText(code), doing), code_(code) {}

}  // namespace gemmrepro
