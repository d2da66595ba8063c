#pragma once

#include <memory>
#include <optional>

#include "core/cuda/device_executor.h"
#include "core/oracle/operands.h"
#include "core/oracle/passes.h"
#include "core/run/stage.h"

namespace gemmrepro {

// The data of one run: a pass for each part, or stored operands.
struct RunData {
  std::vector<Pass> passes;
  const Operands* stored = nullptr;
  int64_t most_terms = 0;  // See JudgeOptions.

  bool operator==(const RunData&) const = default;
};

struct Inspection {
  Judgement judgement;
  std::optional<RedZone> overrun;
};

// Puts data on a stage and judges what a call made of it: on the GPU, or on the host through
// packed copies where `kernels` is null. Both run the same jobs.
class Inspector {
 public:
  Inspector(Queue queue, const Stage& stage, const Kernels* kernels,
            CheckResults* pinned = nullptr);

  // What it takes of the GPU's memory.
  static int64_t BytesFor(const std::vector<Call>& parts);

  // Writes the inputs, and the sentinel into the outputs.
  void Prepare(const RunData& data);
  // `algorithm` is the one that ran, where known: it decides how much error is allowed.
  Inspection Inspect(const RunData& data, const Algorithm& algorithm, bool explain);

 private:
  struct Cache {
    RunData data;
    std::unique_ptr<DeviceBlock> on_device;
    std::unique_ptr<HostBlock> on_host;
  };

  Views ViewsOf(int64_t part) const;
  void WriteInput(const RunData& data, int64_t part, Role role);
  void ResetOutput(int64_t part, Role role);
  Problem ProblemOf(const RunData& data, int64_t part, const Algorithm& algorithm) const;
  void RestoreC(const RunData& data, int64_t part);
  JudgeOptions CacheFor(const RunData& data, const Problem& problem);
  void QueueZones(bool outside, bool between);
  void QueuePadding(bool with_other_zones);
  std::optional<RedZone> ZoneIn(const CheckResults& results) const;

  Queue queue_;
  const Stage& stage_;
  const std::vector<Call>& parts_;
  bool on_device_;
  std::unique_ptr<Executor> executor_;
  std::optional<DeviceBlock>
      scratch_;  // The check's results, then each part's C where D overwrites it.
  std::vector<uint64_t> kept_c_;
  std::optional<HostBlock> mirror_block_;
  Operands mirror_;
  std::optional<RunData> loaded_;
  std::vector<Cache> caches_;
  int64_t cached_bytes_ = 0;
};

}  // namespace gemmrepro
