// The memory, kernels and handles that --operands, --verify and --nan use.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/cuda/device_executor.h"
#include "core/run/launcher.h"

namespace gemmrepro {

// Blocks are lent and come back, so that no lock is held while a thread waits for the GPU.
class Resources {
 public:
  struct Context {
    std::unique_ptr<Kernels> kernels;  // Null where the host must do the checks.
    std::vector<std::shared_ptr<DeviceBlock>> idle;
    std::multimap<const Cublas*, Handles> idle_handles;
  };

  // Of this thread's context.
  Context& Current(const Driver& cuda);
  // Pinned where the driver allows. Null if all blocks together would pass `budget`.
  std::shared_ptr<PinnableBlock> BorrowHost(const Driver& cuda, int64_t bytes, int64_t budget);
  std::shared_ptr<DeviceBlock> BorrowDevice(const Driver& cuda, Context& context, int64_t bytes);
  std::shared_ptr<Handles> BorrowHandles(Context& context, const Cublas& cublas);

 private:
  std::mutex mutex_;
  std::map<uint64_t, Context> contexts_;
  std::vector<std::unique_ptr<PinnableBlock>> idle_;
  int64_t host_bytes_ = 0;
};

}  // namespace gemmrepro
