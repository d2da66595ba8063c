// The driver's functions that are hooked, and what each means for the timeline.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace gemmrepro {

// The comments number the arguments that are read, from 0.
enum class Effect : uint8_t {
  kLaunch,            // 0 is the kernel, and 1 to 3 are the grid.
  kLaunchWithConfig,  // 0 holds the stream, and 1 is the kernel.
  kFill,              // Work in a stream that is no kernel.
  kCopy,              // The same, but the host may wait for it, as it does for pageable memory.
  kBlockingCopy,      // The host waits for it.
  kHostFunction,      // The host learns that the stream has come this far.
  kUnseenWait,        // For something that is not followed, such as a word of memory.

  kRecordEvent,       // 0 is the event.
  kRecordEventFlags,  // The same, and 2 has flags.
  kRecordOtherwise,   // 1 is an event, which then stands for work that is not followed.
  kWaitForEvent,      // 1 is the event, and 2 has flags.
  kAwaitEvent,        // The host waits or asks, and success means that the work is done.
  kAwaitStream,
  kAwaitContext,
  kAwaitNamedContext,  // 0 is the context.
  kDestroyEvent,
  kDestroyStream,

  kBeginCapture,
  kCaptureIntoGraph,
  kEndCapture,        // 1 receives the graph.
  kCopyGraph,         // 0 receives a clone of the graph 1.
  kInstantiateGraph,  // 0 receives an executable of it.
  kUpdateGraph,       // The executable 0 becomes like the graph 1.
  kAddChildGraph,     // The graph 1 gets the graph 4.
  kEditGraph,         // Of a graph that the arguments need not name.
  kEditExecutable,    // 0 is it.
  kDestroyGraph,      // 0 is a graph or an executable.
  kLaunchGraph,       // 0 is the executable.

  kAllocate,  // 0 receives the address, and 1 is the size.
  kAllocateOtherwise,
  kMap,   // 1 is the size.
  kFree,  // 0 is the address.
  kFreeInStream,
  kUnmap,          // 0 is the address, and 1 is the size.
  kReleaseMemory,  // In any other way.
  kUnloadKernels,
  kEndContext,

  kGetProcAddress,
};

// Whether what is known of allocations may be out of date after it.
constexpr bool MayFreeMemory(Effect effect) {
  return effect >= Effect::kFree && effect <= Effect::kEndContext;
}

struct DriverFunction {
  static constexpr int8_t kNoStream = -1;
  static constexpr int8_t kDefaultStream = -2;

  // As the driver exports it. cuGetProcAddress takes it without its "_v2". It lies in place, since
  // a pointer to it would have to be relocated in every process.
  std::array<char, 40> symbol;
  Effect effect;
  int8_t stream = kNoStream;  // The argument that names it.
  int16_t since = 0;          // The first CUDA version for which cuGetProcAddress gives this one.

  std::string_view name() const { return symbol.data(); }
  // Whether it may have more arguments than go into registers.
  bool has_many_arguments() const { return stream >= 6; }
};

// The one that a symbol names, and whether that takes the null stream to be the thread's own.
struct DriverSymbol {
  const DriverFunction* function = nullptr;
  bool per_thread = false;
};

std::optional<DriverSymbol> FindDriverSymbol(std::string_view symbol);
// As cuGetProcAddress understands the name. Null for one that is not hooked.
const DriverFunction* FindDriverFunction(std::string_view name, int cuda_version);

// One hooked call.
struct DriverCall {
  using Words = std::array<uint64_t, 11>;

  DriverSymbol symbol;
  void* next = nullptr;
  const Words& words;
  bool in_cublas = false;  // In a function of cuBLAS that is no GEMM.

  Effect effect() const { return symbol.function->effect; }
  // The pointer that the call has stored through that argument.
  uint64_t ResultIn(size_t argument) const {
    return *reinterpret_cast<const uint64_t*>(words[argument]);
  }
  CUstream stream() const;  // Never null: that is CU_STREAM_LEGACY or CU_STREAM_PER_THREAD.
  CUresult Forward() const;
};

inline CUstream DriverCall::stream() const {
  const int8_t at = symbol.function->stream;
  CUstream named = effect() == Effect::kLaunchWithConfig && words[0] != 0
                       ? reinterpret_cast<const CUlaunchConfig*>(words[0])->hStream
                       : reinterpret_cast<CUstream>(at >= 0 ? words[at] : 0);
  if (named != nullptr) return named;
  return symbol.per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

// Every argument of these functions is an integer or a pointer, and a function ignores any that it
// does not have.
inline CUresult DriverCall::Forward() const {
  using W = uint64_t;
  const Words& w = words;
  return reinterpret_cast<CUresult (*)(W, W, W, W, W, W, W, W, W, W, W)>(next)(
      w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]);
}

}  // namespace gemmrepro
