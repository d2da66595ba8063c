#pragma once

#include <array>
#include <memory>

#include "core/cuda/memory.h"
#include "core/oracle/executor.h"
#include "core/oracle/fingerprint_jobs.h"

namespace gemmrepro {

// The checking kernels, loaded into one context for as long as it lives.
class Kernels {
 public:
  // Null where this driver or GPU cannot load them.
  static std::unique_ptr<Kernels> Load(const Driver& cuda);

  // Only queues the job. `results` is a device address, or 0 for a job whose tally is not wanted.
  void Launch(Queue queue, const Job& job, int64_t begin, int64_t end, uint64_t results) const;
  void Launch(Queue queue, const FingerprintJob& job) const;

 private:
  CUfunction fingerprints_ = nullptr;
  std::array<CUfunction, std::variant_size_v<Job>> functions_{};
  int sms_ = 1;
};

class DeviceExecutor final : public Executor {
 public:
  // `results` is device memory for one CheckResults, which nothing else uses meanwhile.
  // `pinned` is the same on the host, if there is any. Threads that copy to other host memory
  // wait for each other inside the driver.
  DeviceExecutor(const Kernels& kernels, Queue queue, uint64_t results, bool is_cleared = false,
                 CheckResults* pinned = nullptr)
      : kernels_(kernels),
        queue_(queue),
        results_(results),
        started_(is_cleared),
        pinned_(pinned) {}

  void Run(const Job& job, int64_t begin, int64_t end) override;
  CheckResults Take() override;

 private:
  const Kernels& kernels_;
  Queue queue_;
  uint64_t results_;
  bool started_;
  CheckResults* pinned_;
};

}  // namespace gemmrepro
