// The calls that a thread has lately made, and that succeeded. To describe a call and to journal it
// touches some hundred cache lines, which a real job has long evicted. One that is exactly like a
// known call needs none of that. One thread's own.
#pragma once

#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "capture/checks/call_scan.h"
#include "capture/checks/tracer.h"
#include "capture/probes/fingerprint.h"
#include "capture/timeline/graphs.h"
#include "core/call/arguments.h"

namespace gemmrepro {

struct alignas(64) KnownGemm {
  uint64_t fingerprint = 0;  // Of all but the values of alpha and beta.
  uint64_t scalars = 0;
  uint64_t record = 0;
  uint64_t selected_signature = 0;  // Under --all.
  uint64_t product = 0;
  Writes writes;
  uint32_t era = 0;         // What was learned of it holds while this is the same.
  uint8_t alpha_bytes = 0;  // 0 where it is not on the host.
  uint8_t beta_bytes = 0;
  bool is_covered_by_test = false;

  uint64_t ScalarsIn(const Arguments& arguments) const {
    Fingerprint print;
    for (const auto& [arg, bytes] :
         {std::pair{Arg::kAlpha, alpha_bytes}, {Arg::kBeta, beta_bytes}}) {
      std::array<uint64_t, 2> words{};
      if (bytes == sizeof(float))
        std::memcpy(words.data(), arguments.As<const void*>(arg), sizeof(float));
      else if (bytes != 0)
        std::memcpy(words.data(), arguments.As<const void*>(arg), bytes);
      print.Add(words[0], words[1]);
    }
    return print.value();
  }
};

// What is queued around each repeat of a call. Either may be null.
struct CallPlans {
  std::shared_ptr<const CallScan> scan;    // Under --nan.
  std::shared_ptr<const TracePlan> trace;  // Under --trace.
};

class KnownCalls {
 public:
  const KnownGemm* FindGemm(uint64_t fingerprint, uint32_t era) const {
    for (const KnownGemm& gemm : gemms_[fingerprint % kSets]) {
      if (gemm.fingerprint == fingerprint && gemm.era == era) return &gemm;
    }
    return nullptr;
  }

  void AddGemm(const KnownGemm& gemm, CallPlans plans) {
    const size_t set = gemm.fingerprint % kSets;
    const KnownGemm& first = gemms_[set][0];
    const size_t way = first.era != gemm.era || first.fingerprint == gemm.fingerprint ? 0 : 1;
    gemms_[set][way] = gemm;
    if (plans.scan || plans.trace) plans_.resize(kSets);
    if (!plans_.empty()) plans_[set][way] = std::move(plans);
  }

  // Of a GEMM that FindGemm() has given. Null where no call has any.
  const CallPlans* PlansOf(const KnownGemm& gemm) const {
    const size_t set = gemm.fingerprint % kSets;
    return plans_.empty() ? nullptr : &plans_[set][&gemm - gemms_[set].data()];
  }

  // A heuristic query that found an algorithm. It has no pointers, and so no era.
  bool HasQuery(uint64_t fingerprint) const {
    return queries_[fingerprint % queries_.size()] == fingerprint;
  }
  void AddQuery(uint64_t fingerprint) { queries_[fingerprint % queries_.size()] = fingerprint; }

 private:
  static constexpr size_t kSets = 512;

  std::array<std::array<KnownGemm, 2>, kSets> gemms_{};
  std::vector<std::array<CallPlans, 2>> plans_;
  std::array<uint64_t, 1024> queries_{};
};

}  // namespace gemmrepro
