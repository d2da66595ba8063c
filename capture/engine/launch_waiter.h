// Under --culprit: waits for each launch, so that at a fault only one is unfinished.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "core/cuda/driver.h"

namespace gemmrepro {

class LaunchWaiter {
 public:
  // For what has just been launched. The wait has an end, since a kernel may be waiting for one
  // that the program has yet to launch. Such a kernel is not waited for again, and neither is a
  // stream that is stuck. Returns CUDA_ERROR_NOT_READY then.
  CUresult Wait(Queue queue, uint64_t kernel_or_graph, bool stream_is_stuck);

 private:
  // Null where the context cannot load it.
  CUfunction EmptyKernel(const Driver& cuda, uint64_t context);

  std::mutex mutex_;
  std::set<uint64_t> slow_launches_;
  std::map<uint64_t, CUfunction> empty_kernels_;
};

}  // namespace gemmrepro
