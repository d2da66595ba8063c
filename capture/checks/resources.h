// The memory, kernels, streams and handles that the checks use.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "capture/checks/memory_pool.h"
#include "core/cuda/device_executor.h"
#include "core/run/launcher.h"

namespace gemmrepro {

// Of one context.
struct CheckContext {
  explicit CheckContext(const Driver& driver);

  const Driver& cuda;
  int device = 0;
  int capability = 0;
  int sms = 1;
  std::unique_ptr<Kernels> kernels;  // Null where the host must do the checks.
  MemoryPool pool;

  // One thread tests at a time, so that the tests need one stream and little memory.
  std::mutex test_mutex;  // For all that follows.
  CUstream test_stream = nullptr;
  std::map<const Cublas*, Handles> handles;
  std::map<const Cublas*, uint64_t> stack_identities;
};

// Zeroed host memory that the GPU can write to.
class MappedBlock {
 public:
  explicit MappedBlock(int64_t bytes) : block_(bytes) {}

  char* data() const { return block_.data(); }
  // Its address for the jobs of this thread's context.
  char* For(const CheckContext& context);

 private:
  PinnableBlock block_;
};

class Resources {
 public:
  // Of this thread's context. Null while its GPU is too full to load the kernels, unless it is
  // needed.
  CheckContext* Current(const Driver& cuda, bool is_needed = false);
  // Pinned where the driver allows. Null if all blocks together would pass `budget`.
  std::shared_ptr<PinnableBlock> BorrowHost(const Driver& cuda, int64_t bytes, int64_t budget);
  // Frees the GPU memory of all contexts. Returns whether there was any.
  bool GiveWay();
  // The same for the classic handles of this thread's context, each of which owns a workspace.
  bool DestroyHandles(const Driver& cuda);

 private:
  std::mutex mutex_;
  std::map<uint64_t, std::unique_ptr<CheckContext>> contexts_;
  int64_t was_full_at_ms_ = 0;
  std::vector<std::unique_ptr<PinnableBlock>> idle_;
  int64_t host_bytes_ = 0;
};

}  // namespace gemmrepro
