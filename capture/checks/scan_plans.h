// What --nan launches for a call. Working that out costs as much as the launch, and a training step
// makes the same calls at the same addresses as the one before, so plans are kept.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/call/call.h"
#include "core/oracle/judge.h"

namespace gemmrepro {

struct PlannedScan {
  ScanJob job;                    // With no place to report to yet.
  bool also_before_call = false;  // Because the call overwrites a C that it reads.
};
// One for each part. Empty for a call that cannot be judged.
using ScanPlan = std::vector<PlannedScan>;

class ScanPlans {
 public:
  // For the call's own memory on the GPU.
  std::shared_ptr<const ScanPlan> For(const Call& call);

 private:
  struct Hash {
    size_t operator()(const CallRecord& call) const;
  };

  std::mutex mutex_;
  std::unordered_map<CallRecord, std::shared_ptr<const ScanPlan>, Hash> plans_;
};

}  // namespace gemmrepro
