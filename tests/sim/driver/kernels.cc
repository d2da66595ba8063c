// Kernels, which have names and run on the host, and cuGetProcAddress.
#include <cstdarg>
#include <cstdio>
#include <map>
#include <string>

#include "tests/sim/driver/private.h"
#include "tests/sim/driver/state.h"

struct CUfunc_st {
  std::string name;
};

namespace sim {
namespace {

// NVIDIA's driver prints with this function too.
[[gnu::format(printf, 1, 2)]] void Print(const char* format, ...) {
  int (*volatile print)(FILE*, const char*, va_list) = std::vfprintf;
  va_list arguments;
  va_start(arguments, format);
  print(stderr, format, arguments);
  va_end(arguments);
}

void RunProgramsKernel(const std::string& name, int error) {
  if (error == CUDA_ERROR_ASSERT) {
    Print("%s", "/source/checks.cu");
    Print(":%u: %s", 7, ("void " + name + "(int)").c_str());
    Print(": block: [0,0,0], thread: [0,0,0] Assertion `%s` failed.\n", "index < size");
  }
  if (error != 0) simRaiseFault(error);
}

}  // namespace
}  // namespace sim

using namespace sim;

extern "C" {

CUfunction simKernel(const char* name) {
  static auto* kernels = new std::map<std::string, CUfunc_st>;
  const auto lock = Lock();
  return &kernels->try_emplace(name, CUfunc_st{name}).first->second;
}

CUresult cuFuncGetName(const char** name, CUfunction kernel) {
  *name = kernel->name.c_str();
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, unsigned, CUstream stream, void** parameters, void** extra) {
  if (kernel == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (const auto* work = reinterpret_cast<const SimWork*>(extra))
    return (work->counts_toward_delay ? EnqueueKernel : Enqueue)(stream, work->run);
  const int error = parameters != nullptr ? *static_cast<int*>(parameters[0]) : 0;
  return EnqueueKernel(stream, [=] { RunProgramsKernel(kernel->name, error); });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction kernel, void** parameters,
                          void** extra) {
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, config->hStream, parameters, extra);
}

// It knows a few functions only. From CUDA 99 on, cuLaunchKernel is another function.
CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  constexpr int kFutureVersion = 99000;
  const auto address = [](auto* of) { return reinterpret_cast<void*>(of); };
  const std::map<std::string, void*> known = {
      {"cuGetProcAddress", address(cuGetProcAddress)},
      {"cuLaunchKernel",
       version < kFutureVersion ? address(cuLaunchKernel) : address(cuLaunchKernelEx)},
      {"cuLaunchKernelEx", address(cuLaunchKernelEx)},
      {"cuMemFree", address(cuMemFree)},
      {"cuStreamSynchronize", address(cuStreamSynchronize)}};
  const auto found = known.find(name);
  *function = found != known.end() ? found->second : nullptr;
  return CUDA_SUCCESS;
}

}  // extern "C"
