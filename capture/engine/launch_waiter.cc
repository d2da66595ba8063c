#include "capture/engine/launch_waiter.h"

#include <unistd.h>

#include "capture/probes/context.h"
#include "core/base/clock.h"

namespace gemmrepro {
namespace {

CUresult PollStream(Queue queue) {
  constexpr double kLongestWaitSeconds = 10;
  constexpr double kSpinSeconds = 0.001;
  const double start = Now();
  CUresult result = queue.cuda.cuStreamQuery(queue.stream);
  while (result == CUDA_ERROR_NOT_READY && Now() - start < kLongestWaitSeconds) {
    if (Now() - start > kSpinSeconds) usleep(100);
    result = queue.cuda.cuStreamQuery(queue.stream);
  }
  return result;
}

}  // namespace

CUfunction LaunchWaiter::EmptyKernel(const Driver& cuda, uint64_t context) {
  constexpr const char* kSource =
      ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry gemmrepro_fence() { ret; }";
  const std::lock_guard lock(mutex_);
  const auto [known, is_new] = empty_kernels_.try_emplace(context);
  if (CUmodule module = nullptr; is_new && cuda.cuModuleLoadData(&module, kSource) == CUDA_SUCCESS)
    cuda.cuModuleGetFunction(&known->second, module, "gemmrepro_fence");
  return known->second;
}

// While core dumps are on, a kernel whose last act is a bad store finishes as if nothing were
// wrong. Its SM then stalls the next kernel, until the driver has written the dump. So an empty
// kernel is sent over all SMs, and only its end clears the launch.
CUresult LaunchWaiter::Wait(Queue queue, uint64_t kernel_or_graph, bool stream_is_stuck) {
  constexpr unsigned kMoreBlocksThanSms = 1024;
  const Driver& cuda = queue.cuda;
  const RelaxedCapture relaxed(cuda);
  std::unique_lock lock(mutex_);
  const bool is_slow = stream_is_stuck || slow_launches_.contains(kernel_or_graph);
  lock.unlock();
  const CUresult result = is_slow ? cuda.cuStreamQuery(queue.stream) : PollStream(queue);
  if (result == CUDA_ERROR_NOT_READY && !is_slow) {
    lock.lock();
    slow_launches_.insert(kernel_or_graph);
  }
  if (result != CUDA_SUCCESS) return result;
  CUfunction empty = EmptyKernel(cuda, ProbeContext(cuda, queue.stream).id);
  if (empty == nullptr) return result;
  cuda.cuLaunchKernel(empty, kMoreBlocksThanSms, 1, 1, 1, 1, 1, 0, queue.stream, nullptr, nullptr);
  return PollStream(queue);
}

}  // namespace gemmrepro
