// Everything that goes into one bundle, before it is encoded.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/oracle/operands.h"

namespace gemmrepro {

// Text of bounded length inside a trivially copyable record.
template <size_t kSize>
struct FixedText {
  std::array<char, kSize> letters{};

  void Set(std::string_view text) { letters[text.copy(letters.data(), kSize - 1)] = '\0'; }
  std::string_view view() const {
    const std::string_view all(letters.data(), kSize);
    return all.substr(0, all.find('\0'));
  }
};

// The schema's Observation describes the fields. -1 is unknown.
struct Observed {
  int64_t sequence = 0;
  uint64_t stream = 0;
  uint64_t caller = 0;
  int64_t free_bytes = -1;
  int32_t status = 0;
  int32_t error_before = 0;
  int32_t error_after = 0;
  int32_t device = -1;
  int32_t thread = 0;
  int32_t cublas_version = 0;
  int32_t algorithms_found = -1;
  bool in_flight = false;
  bool synchronized = false;
  FixedText<64> label;
};

struct Event {
  Call call;
  Observed observed;
};

struct Frame {
  FixedText<64> library;
  FixedText<184> symbol;
  uint64_t offset = 0;
};

struct Incident {
  unsigned trigger = 0;  // A field::Trigger.
  std::vector<Event> events;
  size_t subject = 0;
  std::string environment;  // Encoded.
  std::optional<int> rank;
  int signal = 0;
  std::optional<int> exit_code;
  int cuda_error = 0;
  int64_t calls = 0;
  std::vector<Frame> backtrace;
  std::vector<std::string> notes;
  std::optional<Judgement> judgement;
  std::optional<Judgement> confirmation;
  const Operands* operands = nullptr;
  bool with_outputs = false;
};

// Keeps, of calls that may be to blame for a fault, the last of each distinct one up to a limit,
// and all that are in flight or out of bounds. The subject is the first of the latter, or else
// the last call.
void KeepSuspects(Incident& incident);

// Equal for repeats of one failure, in any process.
uint64_t SignatureOf(const Incident& incident);
uint64_t SignatureOf(unsigned trigger, uint64_t call_signature, int detail);
// "cublasGemmEx-32x32x64-not_supported-1a2b3c4d-rank0".
std::string FileStemOf(const Incident& incident);
std::string EncodeManifest(const Incident& incident);
// The operands that the manifest lists.
std::vector<Operand> OperandsToStore(const Incident& incident);

}  // namespace gemmrepro
