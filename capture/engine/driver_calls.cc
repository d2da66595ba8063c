// Which of the driver's calls reach the DriverObserver.
#include "capture/engine/engine.h"
#include "capture/engine/host_manners.h"
#include "capture/engine/thread_state.h"
#include "capture/probes/driver_news.h"

namespace gemmrepro {
namespace {

// An interposer or a profiler may call a hook from inside one.
thread_local bool is_in_driver_hook __attribute__((tls_model("initial-exec"))) = false;

// A process that never gives its GPU any work needs no journal.
bool StartsEngine(Effect effect) {
  using enum Effect;
  return IsOneOf(effect, kLaunch, kLaunchWithConfig, kLaunchGraph, kBeginCapture,
                 kCaptureIntoGraph);
}

// Whether the host may know afterwards that GEMMs have run, or a graph may soon post many.
bool MayBringPosts(Effect effect) {
  using enum Effect;
  return IsOneOf(effect, kAwaitEvent, kAwaitStream, kAwaitContext, kAwaitNamedContext, kCopy,
                 kBlockingCopy, kLaunchGraph);
}

// It is told before the call and after it, since another thread may ask the driver in between.
void TellCaches(Effect effect) {
  if (!MayFreeMemory(effect)) return;
  ++driver_news.memory_epoch;
  if (IsOneOf(effect, Effect::kUnloadKernels, Effect::kEndContext)) ++driver_news.kernel_epoch;
}

}  // namespace

void Engine::NoteGap() {
  driver_news.has_gaps = true;
  if (Engine* engine = IfStarted()) engine->reporter_.timeline().NoteGap();
}

void Engine::NoteMissedDriverCalls() {
  driver_news.sees_frees = false;
  NoteGap();
}

void Engine::NoteMachineOfLaunches() {
  Guarded([&] {
    const InLibrary in_library;
    const Shield shield;
    const Driver* cuda = LoadedDriver(true);
    int device = -1;
    if (cuda == nullptr || has_seen_cublas() || cuda->cuCtxGetDevice(&device) == CUDA_SUCCESS)
      has_noted_machine_ = true;
    if (device >= 0) reporter_.NoteMachine(cuda, 0, device);
  });
}

CUresult Engine::ObserveDriver(const DriverCall& call) {
  if (driver_ == nullptr || !has_noted_machine_) NoteMachineOfLaunches();
  const Driver* cuda = driver_;
  if (cuda == nullptr) return call.Forward();
  if (call.effect() == Effect::kEndContext ||
      (call.effect() == Effect::kLaunchGraph && CurrentOptions().nan))
    PrepareChecksFor(call);
  const CUresult result = observer_.Intercept(*cuda, call);
  if (MayBringPosts(call.effect()) && traced_.has_begun()) traced_.Collect();
  // The checks never cost the program its memory.
  return result == CUDA_ERROR_OUT_OF_MEMORY && GiveWay() ? observer_.InterceptAny(*cuda, call)
                                                         : result;
}

[[gnu::hot, gnu::flatten]] CUresult Engine::InterceptDriver(const DriverCall& call) {
  const GemmScope* scope = GemmScope::OfThisThread();
  const bool is_own_work = scope != nullptr && !scope->is_in_cublas();
  const bool is_observed = !is_in_driver_hook && !is_own_work && !CurrentOptions().no_timeline;
  const bool was_in_hook = std::exchange(is_in_driver_hook, true);
  Engine* engine = is_observed ? IfStarted() : nullptr;
  if (engine == nullptr && is_observed && StartsEngine(call.effect())) engine = Start();
  TellCaches(call.effect());
  const CUresult result = engine != nullptr && !engine->finished_.load(std::memory_order_relaxed)
                              ? engine->ObserveDriver(call)
                              : call.Forward();
  TellCaches(call.effect());
  is_in_driver_hook = was_in_hook;
  return result;
}

}  // namespace gemmrepro
