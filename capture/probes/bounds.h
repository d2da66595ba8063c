// Finds which allocation each pointer of a call lies in, without waiting or touching its memory.
#pragma once

#include <array>

#include "core/call/call.h"
#include "core/cuda/driver.h"

namespace gemmrepro {

// One thread's own. A lookup costs the driver about 0.2 us, more than all the rest of a hook, so
// answers are kept until the driver's hooks see a free. With no such hooks they are kept within one
// call, and across calls that follow each other more closely than a free takes.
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

  struct Answer {
    uint64_t address = 0;
    uint64_t round = 0;
    Range range;
  };

  bool MayBeOutOfDate();
  void ProbeAll(const Driver* cuda, Call& call);
  static Range Ask(const Driver& cuda, uint64_t address);
  Range Recall(const Driver& cuda, uint64_t address);
  // Returns the range if it could be a reservation of virtual memory.
  Range* Locate(const Driver& cuda, Pointer& pointer);
  static void TrimToMapped(const Driver& cuda, Range& range, Pointer& pointer, int64_t bytes);
  void ReadHostScalar(const Driver* cuda, Call& call, Role role, Scalar& scalar);

  std::array<Answer, 256> answers_{};    // By the pointer. Only those of this round count.
  std::array<Range, 64> allocations_{};  // By their start.
  uint64_t round_ = 0;
  uint32_t epoch_ = 0;
  uint64_t left_at_ = 0;
  uint64_t asked_at_ = 0;
  std::array<uint64_t, 4> host_pages_{};
};

}  // namespace gemmrepro
