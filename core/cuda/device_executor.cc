#include "core/cuda/device_executor.h"

#include <algorithm>

#include "core/base/arithmetic.h"

// Machine code for the GPUs that the toolkit knows, and PTX for older and newer ones.
extern "C" const char gemmrepro_kernels_fatbin[];  // NOLINT(*-avoid-c-arrays)
extern "C" const char gemmrepro_kernels_ptx[];     // NOLINT(*-avoid-c-arrays)

namespace gemmrepro {
namespace {

constexpr int kThreads = 128;
constexpr int64_t kMostBlocksPerSm = 16;

}  // namespace

std::unique_ptr<Kernels> Kernels::Load(const Driver& cuda) {
  CUmodule module = nullptr;
  if (cuda.cuModuleLoadData(&module, gemmrepro_kernels_fatbin) != CUDA_SUCCESS &&
      cuda.cuModuleLoadData(&module, gemmrepro_kernels_ptx) != CUDA_SUCCESS) {
    return nullptr;
  }
  auto kernels = std::make_unique<Kernels>();
  bool complete = true;
#define GEMMREPRO_FIND(name, blocks)                                                      \
  complete &= cuda.cuModuleGetFunction(&kernels->functions_[Job(name{}).index()], module, \
                                       "gemmrepro_" #name) == CUDA_SUCCESS;
  GEMMREPRO_JOBS(GEMMREPRO_FIND)
  complete &= cuda.cuModuleGetFunction(&kernels->fingerprints_, module,
                                       "gemmrepro_FingerprintJob") == CUDA_SUCCESS;
  CUdevice device = 0;
  cuda.cuCtxGetDevice(&device);
  cuda.cuDeviceGetAttribute(&kernels->sms_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  return complete ? std::move(kernels) : nullptr;
}

void Kernels::Launch(Queue queue, const Job& job, int64_t begin, int64_t end,
                     uint64_t results) const {
  if (begin >= end) return;
  const void* words =
      std::visit([](const auto& one) { return static_cast<const void*>(&one); }, job);
  std::array<void*, 4> parameters = {const_cast<void*>(words), &begin, &end, &results};
  const auto blocks =
      static_cast<unsigned>(std::min(DivideUp(end - begin, kThreads), sms_ * kMostBlocksPerSm));
  Check(queue.cuda.cuLaunchKernel(functions_[job.index()], blocks, 1, 1, kThreads, 1, 1, 0,
                                  queue.stream, parameters.data(), nullptr),
        "starting a check on the GPU");
}

void Kernels::Launch(Queue queue, const FingerprintJob& job) const {
  constexpr int64_t kBytesWorthABlock = 4 * ByteRegion::kChunk * FingerprintJob::kThreads;
  int64_t largest = 1;
  for (int i = 0; i < job.count; ++i) largest = std::max(largest, job.regions[i].bytes());
  const auto blocks = static_cast<unsigned>(
      std::min(DivideUp(largest, kBytesWorthABlock), int64_t{sms_} * FingerprintJob::kBlocksPerSm));
  std::array<void*, 1> parameters = {const_cast<FingerprintJob*>(&job)};
  Check(queue.cuda.cuLaunchKernel(fingerprints_, blocks, 1, 1, FingerprintJob::kThreads, 1, 1, 0,
                                  queue.stream, parameters.data(), nullptr),
        "starting to take fingerprints on the GPU");
}

void DeviceExecutor::Run(const Job& job, int64_t begin, int64_t end) {
  const bool tallies = std::visit(
      []<class Kind>(const Kind& /*job*/) {
        return std::disjunction_v<std::is_same<Kind, ProductJob>, std::is_same<Kind, GradientJob>,
                                  std::is_same<Kind, AmaxJob>, std::is_same<Kind, ZoneJob>,
                                  std::is_same<Kind, SignJudgeJob>,
                                  std::is_same<Kind, WorstRowJob>>;
      },
      job);
  if (tallies && !std::exchange(started_, true))
    FillBytes(queue_, results_, 0, sizeof(CheckResults));
  kernels_.Launch(queue_, job, begin, end, tallies ? results_ : 0);
}

CheckResults DeviceExecutor::Take() {
  CheckResults own;
  CheckResults& results = pinned_ != nullptr && started_ ? *pinned_ : own;
  DownloadBytes(queue_, &results, results_, std::exchange(started_, false) ? sizeof(results) : 0);
  return results;
}

}  // namespace gemmrepro
