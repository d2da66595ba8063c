// Writes a process's trace into its spool. What many GEMMs have in common is defined once, and then
// referred to by its number. One thread at a time.
#pragma once

#include <map>
#include <unordered_map>

#include "capture/bundling/run_identity.h"
#include "capture/journal/journal.h"
#include "core/oracle/fingerprint_plan.h"
#include "proto/write/trace_format.h"

namespace gemmrepro {

// The kernels that one call has launched.
struct KernelsOfCall {
  struct Kernel {
    NameId name = kNoName;
    std::array<uint32_t, 3> grid{};
  };

  std::array<Kernel, 4> first{};
  uint32_t count = 0;
  uint64_t hash = 0;  // Of all of them.

  void Add(const Kernel& kernel) {
    if (count < first.size()) first[count] = kernel;
    ++count;
    hash = Mix(hash + kernel.name) +
           Mix(Mix(uint64_t{kernel.grid[0]} << 32 | kernel.grid[1]) + kernel.grid[2]);
  }
};

class TraceBook {
 public:
  TraceBook(const Journal& journal, TraceSpool& spool, const RunIdentity& run, bool is_filtered);

  // Equal for calls that one definition stands for, if they launch the same kernels.
  static uint64_t KeyOf(const Event& event, const FingerprintPlan& plan);
  bool Knows(uint64_t key) const { return calls_.contains(key); }

  // These two define it if it is new. `ran` is the algorithm, where that was seen.
  uint32_t NumberOfCall(uint64_t key, const Event& event, const FingerprintPlan& plan,
                        const KernelsOfCall& kernels, const Algorithm& ran);
  uint32_t NumberOfPlace(const Origin& origin, const Observed& observed);

  TraceEncoder& encoder() { return encoder_; }
  // Moves what there is room for.
  void FillSpool() { encoder_.Take(spool_.Push(encoder_.waiting())); }

 private:
  struct KnownCall {
    uint32_t number = 0;
    uint64_t kernels = 0;
  };

  uint32_t NumberOfKernel(NameId name);

  const Journal& journal_;
  TraceSpool& spool_;
  TraceEncoder encoder_;
  std::string environment_;
  std::unordered_map<uint64_t, KnownCall> calls_;
  std::unordered_map<uint64_t, uint32_t> places_;
  std::map<NameId, uint32_t> kernels_;
  uint32_t last_call_ = 0;
  uint32_t last_place_ = 0;
};

}  // namespace gemmrepro
