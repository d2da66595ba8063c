// One kernel for each job. The build turns this file into PTX for old drivers and GPUs.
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

// The job is copied to shared memory once per block: its functions take its address, which
// would otherwise give every thread a private copy.
#define GEMMREPRO_KERNEL(Job, blocks)                                                              \
  extern "C" __global__ void __launch_bounds__(128, blocks)                                        \
      gemmrepro_##Job(const Words<Job> words, int64_t begin, int64_t end, CheckResults* results) { \
    __shared__ Words<Job> shared;                                                                  \
    for (unsigned i = threadIdx.x; i < sizeof(Job) / 8; i += blockDim.x)                           \
      shared.at[i] = words.at[i];                                                                  \
    if (threadIdx.x == 0) claims_of_block = 0;                                                     \
    __syncthreads();                                                                               \
    RunJob(*reinterpret_cast<const Job*>(&shared), begin, end, results);                           \
  }

template <class Job>
struct Words {
  uint64_t at[sizeof(Job) / 8];
};

GEMMREPRO_JOBS(GEMMREPRO_KERNEL)

}  // namespace gemmrepro
