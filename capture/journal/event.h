// What the journal keeps of one call.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "capture/journal/names.h"
#include "core/call/call.h"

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
  int64_t began_ms = 0;  // By CoarseMilliseconds(). No bundle holds it.
  int32_t status = 0;
  int32_t error_before = 0;
  int32_t error_after = 0;
  int32_t device = -1;
  int32_t thread = 0;
  int32_t cublas_version = 0;
  int32_t algorithms_found = -1;
  int32_t handle_misuse = 0;  // A field::Misuse.
  int32_t handle_device = -1;
  int32_t sm_share = 0;
  int32_t alpha_meant_type = -1;
  double alpha_meant = 0;
  Origin origin;
  Origin freed_at;
  int32_t freed_role = -1;  // The operand whose memory was freed there.
  uint32_t graph = 0;
  bool in_flight = false;
  bool synchronized = false;
  bool finished = false;
  bool freed_after_call = false;
  bool freed_after_capture = false;
  bool faulted_in_test = false;
  bool repeats_last = false;  // It took the place of its exact like. No bundle holds this.
  FixedText<64> label;
  FixedText<56> function;  // The name of an Entry::other.
};

struct Event {
  Call call;
  Observed observed;
};

inline int StickyErrorOf(const Event& event) {
  return std::max(event.observed.error_before, event.observed.error_after);
}

// For what was read from a file, which may be damaged: gives each flag a value that a bool may
// have. False if it is no call that gemmrepro records.
bool MakeSafe(CallRecord& call, Observed& observed);

struct Frame {
  FixedText<64> library;
  FixedText<184> symbol;
  uint64_t offset = 0;
};

}  // namespace gemmrepro
