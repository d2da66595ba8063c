// One copy of cuBLAS, bound at run time. Enums are plain ints, because a recorded call may hold
// any number and the signatures of versions 10 to 13 differ only in their enums' names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "core/call/call.h"
#include "core/call/handle_modes.h"
#include "core/call/versions.h"

namespace gemmrepro {

using Handle = void*;

struct HeuristicResult {
  AlgorithmBytes algorithm{};
  size_t workspace_bytes = 0;
  int state = 0;
  float waves = 0;
  std::array<int, 4> reserved{};
};

using GetAttribute = int(const void* object, int id, void* value, size_t size, size_t* written);
using SetAttribute = int(void* object, int id, const void* value, size_t size);
using GetMode = int(Handle, int*);
using SetMode = int(Handle, int);
using Destroy = int(Handle);
using LogCallback = void(int level, const char* function, const char* message);

// X(symbol, type). Any of them may be null.
#define GEMMREPRO_CUBLAS_FUNCTIONS(X)                                                         \
  X(cublasGetProperty, int(int, int*))                                                        \
  X(cublasGetStream_v2, int(Handle, void**))                                                  \
  X(cublasLtGetProperty, int(int, int*))                                                      \
  X(cublasLtGetCudartVersion, size_t())                                                       \
  X(cublasLtDestroy, Destroy)                                                                 \
  X(cublasLtMatmulDescCreate, int(Handle*, int, int))                                         \
  X(cublasLtMatmulDescInit_internal, int(Handle, size_t, int, int))                           \
  X(cublasLtMatmulDescDestroy, Destroy)                                                       \
  X(cublasLtMatmulDescGetAttribute, GetAttribute)                                             \
  X(cublasLtMatmulDescSetAttribute, SetAttribute)                                             \
  X(cublasLtMatrixLayoutCreate, int(Handle*, int, uint64_t, uint64_t, int64_t))               \
  X(cublasLtMatrixLayoutInit_internal, int(Handle, size_t, int, uint64_t, uint64_t, int64_t)) \
  X(cublasLtMatrixLayoutDestroy, Destroy)                                                     \
  X(cublasLtMatrixLayoutGetAttribute, GetAttribute)                                           \
  X(cublasLtMatrixLayoutSetAttribute, SetAttribute)                                           \
  X(cublasLtMatmulPreferenceCreate, int(Handle*))                                             \
  X(cublasLtMatmulPreferenceInit_internal, int(Handle, size_t))                               \
  X(cublasLtMatmulPreferenceDestroy, Destroy)                                                 \
  X(cublasLtMatmulPreferenceGetAttribute, GetAttribute)                                       \
  X(cublasLtMatmulPreferenceSetAttribute, SetAttribute)                                       \
  X(cublasLtEmulationDescCreate, int(Handle*))                                                \
  X(cublasLtEmulationDescDestroy, Destroy)                                                    \
  X(cublasLtEmulationDescGetAttribute, GetAttribute)                                          \
  X(cublasLtEmulationDescSetAttribute, SetAttribute)                                          \
  X(cublasLtMatmulAlgoGetIds, int(Handle, int, int, int, int, int, int, int, int*, int*))     \
  X(cublasLtMatmulAlgoInit, int(Handle, int, int, int, int, int, int, int, void*))            \
  X(cublasLtMatmulAlgoCheck,                                                                  \
    int(Handle, Handle, Handle, Handle, Handle, Handle, const void*, HeuristicResult*))       \
  X(cublasLtMatmulAlgoCapGetAttribute, GetAttribute)                                          \
  X(cublasLtMatmulAlgoConfigGetAttribute, GetAttribute)                                       \
  X(cublasLtMatmulAlgoConfigSetAttribute, SetAttribute)                                       \
  X(cublasLtLoggerSetCallback, int(LogCallback*))                                             \
  X(cublasLtLoggerSetFile, int(void*))                                                        \
  X(cublasLtLoggerSetMask, int(int))

struct Cublas {
#define GEMMREPRO_MEMBER(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  GEMMREPRO_CUBLAS_FUNCTIONS(GEMMREPRO_MEMBER)
#undef GEMMREPRO_MEMBER
  Table<Entry, void*, kEntries.size()> entries{};
  std::array<GetMode*, kHandleModes.size()> get_mode{};
  std::array<SetMode*, kHandleModes.size()> set_mode{};
  // It is libcublasLt's where there is one.
  int version = 0;

  void Bind(const std::function<void*(const char*)>& lookup);
};

}  // namespace gemmrepro
