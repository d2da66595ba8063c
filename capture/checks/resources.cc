#include "capture/checks/resources.h"

#include <algorithm>
#include <bit>

#include "capture/probes/context.h"
#include "core/base/arithmetic.h"
#include "core/base/clock.h"

namespace gemmrepro {
namespace {

uint64_t IdOfThisContext(const Driver& cuda) {
  CUcontext context = nullptr;
  cuda.cuCtxGetCurrent(&context);
  // After cudaDeviceReset a context comes back at the same address, with a new id.
  auto id = reinterpret_cast<unsigned long long>(context);  // NOLINT(google-runtime-int)
  if (cuda.cuCtxGetId != nullptr) cuda.cuCtxGetId(context, &id);
  return id;
}

}  // namespace

CheckContext::CheckContext(const Driver& driver)
    : cuda(driver), kernels(Kernels::Load(cuda)), pool(cuda) {
  cuda.cuCtxGetDevice(&device);
  int major = 0;
  int minor = 0;
  cuda.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  cuda.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  cuda.cuDeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  capability = major * 10 + minor;
}

char* MappedBlock::For(const CheckContext& context) {
  if (!context.kernels) return data();
  CUdeviceptr address = 0;
  if (context.cuda.cuMemHostGetDevicePointer(&address, data(), 0) != CUDA_SUCCESS) {
    block_.Pin(context.cuda);
    Check(context.cuda.cuMemHostGetDevicePointer(&address, data(), 0), "mapping host memory");
  }
  return reinterpret_cast<char*>(address);
}

CheckContext* Resources::Current(const Driver& cuda, bool is_needed) {
  constexpr int64_t kRoomForKernels = 32 * kMiB;
  constexpr int64_t kMillisecondsBetweenTries = 1000;
  const uint64_t id = IdOfThisContext(cuda);
  std::unique_lock lock(mutex_);
  if (const auto found = contexts_.find(id); found != contexts_.end()) return found->second.get();
  if (!is_needed && CoarseMilliseconds() - was_full_at_ms_ < kMillisecondsBetweenTries)
    return nullptr;
  lock.unlock();
  auto fresh = is_needed || FreeMemory(cuda) >= kRoomForKernels
                   ? std::make_unique<CheckContext>(cuda)
                   : nullptr;
  lock.lock();
  if (fresh) return contexts_.try_emplace(id, std::move(fresh)).first->second.get();
  was_full_at_ms_ = CoarseMilliseconds();
  return nullptr;
}

std::shared_ptr<PinnableBlock> Resources::BorrowHost(const Driver& cuda, int64_t bytes,
                                                     int64_t budget) {
  const auto lend = [this](std::unique_ptr<PinnableBlock> block) {
    return std::shared_ptr<PinnableBlock>(block.release(), [this](PinnableBlock* returned) {
      const std::lock_guard lock(mutex_);
      idle_.emplace_back(returned);
    });
  };
  if (bytes > budget) return nullptr;
  std::vector<std::unique_ptr<PinnableBlock>> too_small;
  {
    const std::lock_guard lock(mutex_);
    const auto fit =
        std::ranges::find_if(idle_, [&](const auto& block) { return block->size() >= bytes; });
    if (fit != idle_.end()) {
      std::unique_ptr<PinnableBlock> block = std::move(*fit);
      idle_.erase(fit);
      return lend(std::move(block));
    }
    too_small = std::exchange(idle_, {});
    for (const auto& block : too_small) host_bytes_ -= block->size();
    if (host_bytes_ + bytes > budget) return nullptr;
    // Small blocks double, so that growing sizes do not pin anew each time.
    const auto rounded =
        static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(bytes, kMiB))));
    bytes = std::max<int64_t>(
        std::min(rounded <= 64 * kMiB ? rounded : bytes, budget - host_bytes_), 1);
    host_bytes_ += bytes;
  }
  too_small.clear();
  auto block = std::make_unique<PinnableBlock>(bytes);
  try {
    block->Pin(cuda);
  } catch (const CudaError&) {  // NOLINT(bugprone-empty-catch): pageable memory is only slower.
  }
  return lend(std::move(block));
}

bool Resources::GiveWay() {
  const std::lock_guard lock(mutex_);
  bool has_freed = false;
  for (const auto& [id, context] : contexts_) has_freed |= context->pool.GiveWay();
  return has_freed;
}

bool Resources::DestroyHandles(const Driver& cuda) {
  std::unique_lock lock(mutex_);
  const auto found = contexts_.find(IdOfThisContext(cuda));
  if (found == contexts_.end()) return false;
  CheckContext& context = *found->second;
  lock.unlock();
  const std::lock_guard no_tests(context.test_mutex);
  bool had_any = false;
  for (auto& [cublas, handles] : context.handles) {
    if (handles.classic == nullptr) continue;
    Arguments arguments;
    arguments.Set(Arg::kHandle, handles.classic);
    Invoke(Entry::cublasDestroy_v2, cublas->entries[Entry::cublasDestroy_v2], arguments);
    handles = {.lt = handles.lt};
    had_any = true;
  }
  return had_any;
}

}  // namespace gemmrepro
