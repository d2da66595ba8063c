// How the threads of a job combine what they find. On the host each has a plain equivalent.
#pragma once

#include <atomic>

#include "core/call/number.h"

#ifdef __CUDA_ARCH__
#define GEMMREPRO_UNROLL _Pragma("unroll")
#define GEMMREPRO_UNROLL_BY_FOUR _Pragma("unroll 4")
#else
#define GEMMREPRO_UNROLL
#define GEMMREPRO_UNROLL_BY_FOUR
#endif

namespace gemmrepro {

inline constexpr int kLanes = 32;  // The threads of a warp.

#ifdef __CUDACC__
static __shared__ unsigned claims_of_block;  // Each kernel clears it as it starts.
#endif

// True for one thread of each block, and for each of the host's few threads.
GEMMREPRO_SHARED bool ClaimInBlock([[maybe_unused]] unsigned bit) {
#ifdef __CUDA_ARCH__
  return (atomicOr(&claims_of_block, bit) & bit) == 0;
#else
  return true;
#endif
}

// True for the first of all threads.
GEMMREPRO_SHARED bool Claim(uint32_t* word) {
#ifdef __CUDA_ARCH__
  return *word == 0 && atomicExch(word, 1) == 0;
#else
  return std::atomic_ref(*word).exchange(1) == 0;
#endif
}

GEMMREPRO_SHARED void SetBits(uint32_t* word, uint32_t bits) {
#ifdef __CUDA_ARCH__
  if ((*word & bits) != bits) atomicOr(word, bits);
#else
  std::atomic_ref(*word).fetch_or(bits, std::memory_order_relaxed);
#endif
}

GEMMREPRO_SHARED void AddTo(float* total, float value) {
#ifdef __CUDA_ARCH__
  atomicAdd(total, value);
#else
  std::atomic_ref(*total).fetch_add(value, std::memory_order_relaxed);
#endif
}

GEMMREPRO_SHARED void AddTo(uint32_t* total, uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicAdd(total, value);
#else
  std::atomic_ref(*total).fetch_add(value, std::memory_order_relaxed);
#endif
}

GEMMREPRO_SHARED void AddTo(uint64_t* total, uint64_t value) {
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<unsigned long long*>(total), value);
#else
  std::atomic_ref(*total).fetch_add(value, std::memory_order_relaxed);
#endif
}

GEMMREPRO_SHARED void RaiseTo(uint64_t* peak, uint64_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(reinterpret_cast<unsigned long long*>(peak), value);
#else
  const std::atomic_ref shared(*peak);
  uint64_t known = shared.load();
  while (known < value && !shared.compare_exchange_weak(known, value)) continue;
#endif
}

// All lanes of a warp must call this together, with one `total`.
template <class Number>
GEMMREPRO_SHARED void AddFromAllLanes(Number* total, Number value) {
#ifdef __CUDA_ARCH__
  for (int distance = kLanes / 2; distance > 0; distance /= 2)
    value += __shfl_down_sync(0xFFFFFFFF, value, distance);
  if (threadIdx.x % kLanes != 0) return;
#endif
  AddTo(total, value);
}

// As two of those, with half the shuffles: each half of the warp adds up one of the numbers.
GEMMREPRO_SHARED void AddBothFromAllLanes(float* first_total, float first, float* second_total,
                                          float second) {
#ifdef __CUDA_ARCH__
  constexpr int kHalf = kLanes / 2;
  const bool has_first = threadIdx.x % kLanes < kHalf;
  float own = has_first ? first : second;
  own += __shfl_xor_sync(0xFFFFFFFF, has_first ? second : first, kHalf);
  for (int distance = kHalf / 2; distance > 0; distance /= 2)
    own += __shfl_xor_sync(0xFFFFFFFF, own, distance);
  if (threadIdx.x % kHalf == 0) AddTo(has_first ? first_total : second_total, own);
#else
  AddTo(first_total, first);
  AddTo(second_total, second);
#endif
}

// For a word of the host's memory, which the host reads while the job runs. What this thread has
// written before arrives first.
GEMMREPRO_SHARED void Publish(uint32_t* word) {
#ifdef __CUDA_ARCH__
  __threadfence_system();
  *static_cast<volatile uint32_t*>(word) = 1;
#else
  std::atomic_ref(*word).store(1, std::memory_order_release);
#endif
}

}  // namespace gemmrepro
