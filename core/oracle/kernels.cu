// One kernel for each job. The build turns this file into PTX for old drivers and GPUs.
#include "core/oracle/fingerprint_jobs.h"
#include "core/oracle/jobs.h"

namespace gemmrepro {

template <class Job>
__device__ void RunJob(const Job& job, int64_t begin, int64_t end, CheckResults* results) {
  Tally tally;
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t index = begin + int64_t{blockIdx.x} * blockDim.x + threadIdx.x; index < end;
       index += stride) {
    job(index, tally, results);
  }
  if (results == nullptr) return;
  using Word = unsigned long long;
  for (int i = 0; i < Tally::kSumCount; ++i) {
    if (tally.sums[i] != 0)
      atomicAdd(reinterpret_cast<Word*>(&results->tally.sums[i]), tally.sums[i]);
  }
  for (int i = 0; i < Tally::kPeakCount; ++i) {
    if (tally.peaks[i] != 0 && tally.peaks[i] > results->tally.peaks[i]) {
      atomicMax(reinterpret_cast<Word*>(&results->tally.peaks[i]), tally.peaks[i]);
    }
  }
}

template <class Job>
struct Words {
  uint64_t at[sizeof(Job) / 8];
};

// Most jobs have functions that take their address, which would give every thread a private copy.
// So they are copied to shared memory, once for each block. ProjectJob has none, and is read from
// the kernel's parameters, which is a tenth faster.
template <class Job>
__device__ __forceinline__ void RunKernel(const Words<Job>& words, int64_t begin, int64_t end,
                                          CheckResults* results) {
  if constexpr (std::is_same_v<Job, ProjectJob>) {
    RunJob(BitCast<Job>(words), begin, end, nullptr);
  } else {
    __shared__ Words<Job> shared;
    for (unsigned i = threadIdx.x; i < sizeof(Job) / 8; i += blockDim.x) shared.at[i] = words.at[i];
    if (threadIdx.x == 0) claims_of_block = 0;
    __syncthreads();
    RunJob(*reinterpret_cast<const Job*>(&shared), begin, end, results);
  }
}

#define GEMMREPRO_KERNEL(Job, blocks)                                                              \
  extern "C" __global__ void __launch_bounds__(128, blocks)                                        \
      gemmrepro_##Job(const Words<Job> words, int64_t begin, int64_t end, CheckResults* results) { \
    RunKernel(words, begin, end, results);                                                         \
  }

GEMMREPRO_JOBS(GEMMREPRO_KERNEL)

// Of the one thread that knows all blocks to have added their sums.
__device__ __forceinline__ void PostFingerprints(const FingerprintJob& job) {
  TracedGemm gemm = job.gemm;
  for (int of = 0; of < Fingerprints::kCount; ++of)
    gemm.prints.of[of] = atomicExch(&job.sums->prints.of[of], 0);
  job.sums->blocks_done = 0;
  const uint32_t earlier = atomicAdd(job.posts, 1);
  TracePost& post = job.ring[earlier % TracePost::kInRing];
  post.gemm = gemm;
  __threadfence_system();
  *static_cast<volatile uint32_t*>(&post.number) = earlier + 1;
}

extern "C" __global__ void __launch_bounds__(FingerprintJob::kThreads, FingerprintJob::kBlocksPerSm)
    gemmrepro_FingerprintJob(const FingerprintJob job) {
  __shared__ uint32_t of_block[Fingerprints::kCount];
  if (threadIdx.x < Fingerprints::kCount) of_block[threadIdx.x] = 0;
  __syncthreads();
  Fingerprints own;
  job.AddShare(int64_t{blockIdx.x} * blockDim.x + threadIdx.x, int64_t{gridDim.x} * blockDim.x,
               own);
  for (int of = 0; of < Fingerprints::kCount; ++of) AddFromAllLanes(&of_block[of], own.of[of]);
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int of = 0; of < Fingerprints::kCount; ++of) {
    if (of_block[of] != 0) AddTo(&job.sums->prints.of[of], of_block[of]);
  }
  if (job.ring == nullptr) return;
  __threadfence();
  if (atomicAdd(&job.sums->blocks_done, 1) == gridDim.x - 1) PostFingerprints(job);
}

}  // namespace gemmrepro
