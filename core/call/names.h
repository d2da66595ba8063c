// The words for cuBLAS's and CUDA's numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gemmrepro {

enum class Vocabulary : uint8_t {
  kNone,
  kType,
  kCompute,
  kStatus,
  kOperation,
  kOrder,
  kEpilogue,
  kPointerMode,
  kScaleMode,
  kBatchMode,
  kReduction,
  kTile,
  kStages,
  kCluster,
  kInnerShape,
  kCudaError,
};

struct Word {
  int64_t value;
  std::string_view name;    // What gemmrepro prints and accepts: "f16".
  std::string_view symbol;  // NVIDIA's identifier: "CUDA_R_16F".
};

std::span<const Word> WordsOf(Vocabulary vocabulary);
const Word* FindWord(Vocabulary vocabulary, int64_t value);
// The name, or the number where there is none.
std::string NameOf(Vocabulary vocabulary, int64_t value);
// Accepts a name, a symbol, the end of a symbol as NVIDIA's logs print it, or a number.
std::optional<int64_t> ValueOf(Vocabulary vocabulary, std::string_view word);

inline std::string TypeName(int64_t value) { return NameOf(Vocabulary::kType, value); }
// "CUBLAS_STATUS_NOT_SUPPORTED".
std::string StatusName(int64_t value);
// "illegal address (CUDA error 700)".
std::string CudaErrorText(int64_t value);
// Whether the error ends its context for good.
bool IsSticky(int64_t cuda_error);
// "SIGSEGV".
std::string SignalName(int signal);

}  // namespace gemmrepro
