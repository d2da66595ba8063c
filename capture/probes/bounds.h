// Finds which allocation each pointer of a call lies in, without waiting or touching its memory.
#pragma once

#include <array>

#include "core/call/call.h"
#include "core/cuda/driver.h"

namespace gemmrepro {

// One thread's own. A lookup costs the driver about 0.2 us, more than all the rest of a hook, so
// answers are kept for as long as the thread cannot have freed anything: within one call, and
// across calls that follow each other more closely than a free takes.
class Bounds {
 public:
  // Fills in every buffer's memory kind and bounds, and reads the scalars that are on the host.
  // `cuda` may be null.
  void Probe(const Driver* cuda, Call& call);
  // For a pointer to `bytes` bytes.
  void Probe(const Driver& cuda, Pointer& pointer, int64_t bytes);
  // The hook is about to return.
  void Leave();

 private:
  struct Range {
    uint64_t start = 0;
    uint64_t size = 0;
    Memory memory = Memory::kUnknown;
    bool all_mapped = false;   // It is one allocation, and no reservation of virtual memory.
    uint64_t mapped_page = 0;  // The last one that was seen to be mapped.
  };

  static Range Ask(const Driver& cuda, uint64_t address);
  Range Recall(const Driver& cuda, uint64_t address);
  // Returns the range if it could be a reservation of virtual memory.
  Range* Locate(const Driver& cuda, Pointer& pointer);
  static void TrimToMapped(const Driver& cuda, Range& range, Pointer& pointer, int64_t bytes);
  void ReadHostScalar(const Driver* cuda, Call& call, Role role, Scalar& scalar);

  std::array<Range, 8> ranges_{};
  std::array<Range, 64> allocations_{};  // By their start.
  size_t known_ = 0;
  uint64_t left_at_ = 0;
  uint64_t asked_at_ = 0;
  std::array<uint64_t, 4> host_pages_{};
};

}  // namespace gemmrepro
