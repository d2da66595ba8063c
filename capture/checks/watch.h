#pragma once

#include <memory>
#include <optional>

#include "capture/checks/call_scan.h"
#include "capture/checks/nan_watch.h"
#include "capture/checks/resources.h"
#include "capture/checks/scan_plans.h"
#include "capture/checks/verifier.h"
#include "capture/options/options.h"

namespace gemmrepro {

struct Watchers {
  Resources resources;
  Verifier verifier;
  NanWatch nan;
  ScanPlans scan_plans;
};

// What --sync, --operands, --verify and --nan do around one call. All of it goes into the call's
// own stream, which must not be capturing.
class Watch {
 public:
  Watch(Watchers& watchers, const Options& options, const Cublas& cublas, Queue queue,
        Event& event);

  void Before();
  // Returns an incident, with no call in it yet, for a wrong result.
  std::unique_ptr<Incident> After();
  // Gives an incident about this call its operands, or the reason why it has none.
  void Attach(Incident& incident) const;
  // What --nan queued, if that can be queued again as it is. Else null.
  std::shared_ptr<const CallScan> RepeatableScan() const { return waits_ ? nullptr : scan_; }

 private:
  bool Wait(int32_t& error);
  void PrepareWhileIdle(bool verifies, bool scans);
  void ReadIndirectArguments();
  void Snapshot();
  void KeepC();
  Problem ProblemOf(int64_t part) const;
  std::shared_ptr<const ScanPlan> PlanOnHost() const;
  void StartScan();
  bool FactorsHaveChanged() const;
  Judgement JudgeOutput();
  std::optional<Incident> Examine();

  Watchers& watchers_;
  const Options& options_;
  const Cublas& cublas_;
  Queue queue_;
  Event& event_;
  uint64_t signature_ = 0;
  Verifier::Turn turn_ = Verifier::Turn::kSkip;
  bool judges_ = false;
  bool waits_ = false;
  double seconds_ = 0;
  Resources::Context* context_ = nullptr;
  const Kernels* kernels_ = nullptr;
  std::vector<Call> parts_;
  std::shared_ptr<const CallScan> scan_;  // Null if nothing is scanned.
  NanWatch::Ticket ticket_;
  std::shared_ptr<PinnableBlock> snapshot_;
  Operands operands_;
  bool has_outputs_ = false;
  std::string why_no_operands_;
  std::shared_ptr<DeviceBlock>
      scratch_;  // The check's results, then each part's C where D overwrites it.
  std::vector<uint64_t> kept_c_;
};

}  // namespace gemmrepro
