#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "capture/bundling/incident.h"
#include "capture/engine/engine.h"
#include "capture/engine/known_calls.h"
#include "capture/options/options.h"
#include "capture/origins/origin_finder.h"
#include "capture/probes/bounds.h"
#include "capture/probes/describer.h"
#include "core/cuda/driver.h"

namespace gemmrepro {

struct ThreadState {
  struct KernelName {
    uint64_t function = 0;
    uint32_t epoch = 0;
    NameId name = kNoName;
    NameKind kind = NameKind::kText;
  };

  // What the engine has already been told by this thread, so that it need not take a lock.
  struct Seen {
    std::unique_ptr<KnownCalls> known;
    std::unique_ptr<OriginFinder> origins;
    std::array<uint64_t, 64> sites{};
    size_t site_count = 0;
    int number = 0;
    CUcontext context = nullptr;
    int64_t free_bytes = -1;
    int64_t free_checked_ms = 0;
    // The last handle of cuBLASLt that was sound: it, its context, its library and the book's
    // edition.
    std::array<uint64_t, 4> sound_handle{};
    // Of recent streams, under a hash of the stream and its context.
    std::array<std::pair<uint64_t, int>, 64> sm_shares{};
    std::array<KernelName, 1024> kernels{};
  };

  const void* engine = nullptr;  // The one that `seen` is of.
  std::string module;            // As gemmrepro.watch() names it.
  uint64_t label_edition = 0;
  Seen seen;
  Event event;
  Describer describer;
  Bounds bounds;
  std::vector<std::string> labels;
  decltype(Observed::label) label;
  // Not a thread_local of its own: a library that is opened late has little room for those.
  FixedText<256> last_error;
};

// Only process_state.cc writes these. They stand here so that a hook reads them without a call.
inline std::atomic<const Options*> the_options = nullptr;
inline thread_local ThreadState* this_thread __attribute__((tls_model("initial-exec"))) = nullptr;

[[gnu::cold, gnu::noinline]] ThreadState& StartThreadState();
[[gnu::cold, gnu::noinline]] const Options& ReadFirstOptions();

inline ThreadState& ThisThread() {
  const bool is_ready = this_thread != nullptr && this_thread->engine == Engine::IfStarted();
  return is_ready ? *this_thread : StartThreadState();
}

inline const Options& CurrentOptions() {
  const Options* options = the_options.load(std::memory_order_acquire);
  return options != nullptr ? *options : ReadFirstOptions();
}

}  // namespace gemmrepro
