#include "capture/checks/resources.h"

#include <algorithm>
#include <bit>

#include "core/base/arithmetic.h"

namespace gemmrepro {

Resources::Context& Resources::Current(const Driver& cuda) {
  CUcontext context = nullptr;
  cuda.cuCtxGetCurrent(&context);
  // After cudaDeviceReset a context comes back at the same address, with a new id.
  auto id = reinterpret_cast<unsigned long long>(context);  // NOLINT(google-runtime-int)
  if (cuda.cuCtxGetId != nullptr) cuda.cuCtxGetId(context, &id);
  std::unique_lock lock(mutex_);
  if (const auto found = contexts_.find(id); found != contexts_.end()) return found->second;
  lock.unlock();
  Context fresh{.kernels = Kernels::Load(cuda)};
  lock.lock();
  return contexts_.try_emplace(id, std::move(fresh)).first->second;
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

std::shared_ptr<DeviceBlock> Resources::BorrowDevice(const Driver& cuda, Context& context,
                                                     int64_t bytes) {
  // GPU memory is the program's: only the smallest blocks are kept.
  constexpr int64_t kKeptBytes = 2 * kMiB;
  if (bytes > kKeptBytes) return std::make_shared<DeviceBlock>(cuda, bytes);
  std::shared_ptr<DeviceBlock> block;
  {
    const std::lock_guard lock(mutex_);
    if (!context.idle.empty()) {
      block = std::move(context.idle.back());
      context.idle.pop_back();
    }
  }
  if (!block) block = std::make_shared<DeviceBlock>(cuda, kKeptBytes);
  return {block.get(), [this, &context, block](DeviceBlock* /*lent*/) {
            const std::lock_guard lock(mutex_);
            context.idle.push_back(block);
          }};
}

std::shared_ptr<Handles> Resources::BorrowHandles(Context& context, const Cublas& cublas) {
  auto handles = std::make_shared<Handles>();
  {
    const std::lock_guard lock(mutex_);
    if (const auto idle = context.idle_handles.extract(&cublas)) *handles = idle.mapped();
  }
  return {handles.get(), [this, &context, &cublas, handles](Handles* /*lent*/) {
            const std::lock_guard lock(mutex_);
            context.idle_handles.emplace(&cublas, *handles);
          }};
}

}  // namespace gemmrepro
