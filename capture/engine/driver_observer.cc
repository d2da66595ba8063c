#include "capture/engine/driver_observer.h"

#include <cstdlib>

#include "capture/checks/trace_book.h"
#include "capture/engine/host_manners.h"
#include "capture/engine/thread_state.h"
#include "capture/probes/driver_news.h"
#include "core/call/number.h"
#include "core/call/placement.h"

namespace gemmrepro {
namespace {

bool IsKernelLaunch(Effect effect) {
  return IsOneOf(effect, Effect::kLaunch, Effect::kLaunchWithConfig);
}

uint64_t LaunchedHandle(const DriverCall& call) {
  return call.words[call.effect() == Effect::kLaunchWithConfig ? 1 : 0];
}

[[gnu::noinline]] void AddToTrace(const DriverCall& call, NameId name, KernelsOfCall& kernels) {
  if (call.effect() == Effect::kLaunchWithConfig) {
    const auto& config = *reinterpret_cast<const CUlaunchConfig*>(call.words[0]);
    return kernels.Add({name, {config.gridDimX, config.gridDimY, config.gridDimZ}});
  }
  const auto blocks = [&](size_t argument) { return static_cast<uint32_t>(call.words[argument]); };
  kernels.Add({name, {blocks(1), blocks(2), blocks(3)}});
}

bool LaunchesBlock() {
  const char* value = std::getenv("CUDA_LAUNCH_BLOCKING");
  return value != nullptr && std::string_view(value) == "1";
}

// The handle may be of either kind. Each function refuses the other's.
const char* SymbolOf(const Driver& cuda, uint64_t function) {
  const char* name = nullptr;
  if (cuda.cuKernelGetName != nullptr &&
      cuda.cuKernelGetName(&name, reinterpret_cast<CUkernel>(function)) == CUDA_SUCCESS)
    return name;
  if (cuda.cuFuncGetName != nullptr &&
      cuda.cuFuncGetName(&name, reinterpret_cast<CUfunction>(function)) == CUDA_SUCCESS)
    return name;
  return nullptr;
}

uint64_t SizeOfAllocation(const Driver& cuda, uint64_t address) {
  size_t size = 0;
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_RANGE_SIZE;
  void* value = &size;
  cuda.cuPointerGetAttributes(1, &attribute, &value, address);
  return std::max<size_t>(size, 1);
}

void CountInGemm(const Launched& launched) {
  GemmScope* scope = GemmScope::OfThisThread();
  if (scope == nullptr || launched.order == 0) return;
  scope->work = {scope->work.operations + 1, launched.order, launched.stream};
}

}  // namespace

Writes WritesOf(const Call& call) {
  // Two calls may each write one triangle, and an array may hold other pointers by the second.
  const bool writes_all_at_pointer =
      !IsPointerArray(call, Role::d) &&
      call[Setting::fill_mode] == InfoOf(Setting::fill_mode).fallback;
  return {writes_all_at_pointer ? call.pointers[Role::d].address : 0,
          call.workspace_bytes > 0 ? call.pointers[Role::workspace].address : 0};
}

DriverObserver::DriverObserver(Reporter& reporter)
    : reporter_(reporter),
      timeline_(reporter.timeline()),
      origins_(reporter.journal().names(), reporter.frames()),
      hazards_(reporter),
      launches_block_(LaunchesBlock()),
      waits_for_each_launch_(launches_block_ || CurrentOptions().waits_for_each_launch) {
  if (driver_news.has_gaps) timeline_.NoteGap();
  if (waits_for_each_launch_) reporter.journal().timeline().waits_for_each_launch = 1;
}

Origin DriverObserver::OriginOf(const OriginQuery& query, ThreadState& thread) {
  std::unique_ptr<OriginFinder>& finder = thread.seen.origins;
  if (!finder) [[unlikely]]
    finder = std::make_unique<OriginFinder>(origins_);
  return finder->Find(query, thread.module);
}

Origin DriverObserver::OriginOf(const DriverCall& call) {
  if (const GemmScope* scope = GemmScope::OfThisThread()) return scope->origin;
  return OriginOf({&call, reinterpret_cast<uint64_t>(call.next)}, ThisThread());
}

Origin DriverObserver::OriginOfCall(const Invocation& invocation, std::optional<uint64_t> product,
                                    ThreadState& thread) {
  if (CurrentOptions().no_timeline) return {};
  return OriginOf({.hook_frame = &invocation, .what = invocation.caller, .product = product},
                  thread);
}

NameBook::Kernel DriverObserver::NameOf(const Driver& cuda, uint64_t function, NameKind kind,
                                        ThreadState& thread) {
  const uint32_t epoch = driver_news.kernel_epoch.load(std::memory_order_acquire);
  auto& kernels = thread.seen.kernels;
  auto& known = kernels[Mix(function) % kernels.size()];
  if (known.function == function && known.epoch == epoch && known.kind == kind) return {known.name};
  const NameBook::Kernel kernel = LookUpName(cuda, function, kind);
  known = {function, epoch, kernel.id, kind};
  return kernel;
}

[[gnu::cold, gnu::noinline]] NameBook::Kernel DriverObserver::LookUpName(const Driver& cuda,
                                                                         uint64_t function,
                                                                         NameKind kind) {
  const char* symbol = SymbolOf(cuda, function);
  const NameBook::Kernel kernel = origins_.names().OfKernel(kind, symbol != nullptr ? symbol : "");
  // A new kernel often comes with a new library.
  if (kernel.is_new) hazards_.HookNewLibraries();
  return kernel;
}

Launched DriverObserver::NoteKernel(const Driver& cuda, const DriverCall& call) {
  ThreadState& thread = ThisThread();
  const GemmScope* scope = GemmScope::OfThisThread();
  Issuer by = call.in_cublas ? Issuer::kOtherCublas : Issuer::kProgram;
  if (scope != nullptr && scope->sequence != 0) by = Issuer::kGemm;
  const uint64_t function = LaunchedHandle(call);
  const NameBook::Kernel kernel = NameOf(
      cuda, function,
      by == Issuer::kProgram ? NameKind::kKernelOfProgram : NameKind::kKernelOfCublas, thread);
  const Launched launched = timeline_.NoteKernel(
      cuda, call.stream(),
      {.by = by,
       .is_first_of_kernel = kernel.is_new,
       .is_of_test = scope != nullptr && scope->is_testing,
       .detail = static_cast<uint32_t>(scope != nullptr ? scope->sequence : 0),
       .name_or_gemms = kernel.id,
       .origin =
           scope != nullptr ? scope->origin : OriginOf({&call, function, kernel.id}, thread)});
  CountInGemm(launched);
  if (scope != nullptr && scope->kernels != nullptr) AddToTrace(call, kernel.id, *scope->kernels);
  return launched;
}

void DriverObserver::WaitFor(const Driver& cuda, const DriverCall& call, const Launched& launched) {
  if (!launched.runs) return;
  // Without --culprit, it is CUDA_LAUNCH_BLOCKING that has waited.
  const CUresult result =
      CurrentOptions().waits_for_each_launch
          ? waiter_.Wait({cuda, call.stream()}, LaunchedHandle(call), launched.stream_is_stuck)
          : CUDA_SUCCESS;
  timeline_.NoteWaitFor(launched, result == CUDA_SUCCESS);
  if (IsSticky(result)) NoteFault(cuda, call, result);
}

void DriverObserver::NoteGraphLaunch(const Driver& cuda, const DriverCall& call, Prelude& prelude) {
  std::optional<Race> race;
  prelude.launched =
      timeline_.NoteGraphLaunch(cuda, call.stream(), *prelude.graph, OriginOf(call), race);
  if (prelude.stale_gemm) hazards_.AwaitEndOf(*prelude.launched, std::move(*prelude.stale_gemm));
  if (race) hazards_.ReportRace(*race);
}

void DriverObserver::Before(const Driver& cuda, const DriverCall& call, Prelude& prelude) {
  using enum Effect;
  // A fault may end the process before a launch that blocks has returned.
  const bool notes_launch_now =
      launches_block_ && CurrentOptions().waits_for_each_launch && !timeline_.has_fault();
  switch (call.effect()) {
    case kLaunch:
    case kLaunchWithConfig:
      if (notes_launch_now) prelude.launched = NoteKernel(cuda, call);
      return;
    case kLaunchGraph: {
      GraphLaunch launch = timeline_.BeforeGraphLaunch(call.words[0]);
      prelude.stale_gemm = hazards_.FindStaleGemm(cuda, launch);
      prelude.graph = std::move(launch.graph);
      if (notes_launch_now) NoteGraphLaunch(cuda, call, prelude);
      return;
    }
    case kBeginCapture:
    case kCaptureIntoGraph:
    case kWaitForEvent:  // That is how a stream joins a capture.
      return timeline_.BeforeCapture(cuda, call.stream());
    case kDestroyEvent:
    case kDestroyStream:
    case kDestroyGraph:
    case kEndContext:
      return timeline_.BeforeDestruction(cuda, call);
    case kFree:
    case kFreeInStream:
      if (call.words[0] != 0) prelude.freed_bytes = SizeOfAllocation(cuda, call.words[0]);
      return;
    default:
      return;
  }
}

void DriverObserver::After(const Driver& cuda, const DriverCall& call, Prelude& prelude) {
  using enum Effect;
  switch (call.effect()) {
    case kLaunch:
    case kLaunchWithConfig:
      if (!prelude.launched) prelude.launched = NoteKernel(cuda, call);
      return;
    case kLaunchGraph:
      if (!prelude.launched) NoteGraphLaunch(cuda, call, prelude);
      return;
    case kFill:
    case kCopy:
    case kHostFunction:
      return CountInGemm(timeline_.NoteStreamWork(cuda, call));
    case kBlockingCopy:
      timeline_.NoteStreamWork(cuda, call);
      prelude.horizon += timeline_.horizon() == prelude.horizon + 1 ? 1 : 0;
      [[fallthrough]];
    case kAwaitEvent:
    case kAwaitStream:
    case kAwaitContext:
    case kAwaitNamedContext:
      timeline_.NoteOrdering(cuda, call, prelude.horizon);
      return hazards_.ReportStaleGemms(false);
    case kUnseenWait:
    case kRecordEvent:
    case kRecordEventFlags:
    case kRecordOtherwise:
    case kWaitForEvent:
      return timeline_.NoteOrdering(cuda, call, prelude.horizon);
    case kBeginCapture:
    case kCaptureIntoGraph:
    case kCopyGraph:
    case kInstantiateGraph:
    case kUpdateGraph:
    case kAddChildGraph:
    case kEditGraph:
    case kEditExecutable:
      return timeline_.NoteGraphChange(cuda, call);
    case kAllocate:
    case kMap:
      return timeline_.NoteAllocation(cuda, call);
    case kFree:
    case kFreeInStream:
    case kUnmap: {
      const bool is_unmap = call.effect() == kUnmap;
      return timeline_.NoteFree(cuda, call,
                                {.start = call.words[0],
                                 .bytes = is_unmap ? call.words[1] : prelude.freed_bytes,
                                 .origin = OriginOf(call),
                                 .is_unmap = is_unmap ? 1U : 0U});
    }
    default:
      return;
  }
}

[[gnu::cold, gnu::noinline]] void DriverObserver::NoteFault(const Driver& cuda,
                                                            const DriverCall& call,
                                                            CUresult error) {
  int device = -1;
  cuda.cuCtxGetDevice(&device);
  const std::string_view symbol = call.symbol.function->name();
  timeline_.NoteFault(error, device, symbol.substr(0, symbol.find('_')));
}

CUresult DriverObserver::Intercept(const Driver& cuda, const DriverCall& call) {
  if (!IsKernelLaunch(call.effect()) || waits_for_each_launch_) return InterceptAny(cuda, call);
  const CUresult result = call.Forward();
  Guarded([&] {
    if (result == CUDA_SUCCESS)
      NoteKernel(cuda, call);
    else if (IsSticky(result))
      NoteFault(cuda, call, result);
  });
  return result;
}

[[gnu::noinline]] CUresult DriverObserver::InterceptAny(const Driver& cuda,
                                                        const DriverCall& call) {
  Prelude prelude;
  prelude.horizon = timeline_.horizon();
  if (!Guarded([&] { Before(cuda, call, prelude); })) return call.Forward();
  const CUresult result = call.Forward();
  if (result == CUDA_ERROR_NOT_READY) return result;
  Guarded([&] {
    // Where launches block, the first error is that of the launch which returns it.
    const bool has_faulted_itself =
        launches_block_ && IsSticky(result) && !timeline_.has_fault() &&
        (IsKernelLaunch(call.effect()) || call.effect() == Effect::kLaunchGraph);
    if (result == CUDA_SUCCESS || has_faulted_itself) After(cuda, call, prelude);
    if (call.effect() == Effect::kEndCapture) timeline_.NoteEndOfCapture(cuda, call, result);
    if (result != CUDA_SUCCESS && IsSticky(result))
      NoteFault(cuda, call, result);
    else if (waits_for_each_launch_ && prelude.launched)
      WaitFor(cuda, call, *prelude.launched);
  });
  return result;
}

void DriverObserver::NoteGemm(const GemmScope& scope, Writes writes, const Event* captured) {
  if (scope.work.operations == 0) return;
  if (const std::optional<Race> race =
          timeline_.NoteGemm(scope.sequence, writes, scope.work, captured))
    hazards_.ReportRace(*race);
}

// The message is "FILE:LINE: FUNCTION: block: [...], thread: [...] Assertion `...` failed.". The
// expression is source text, and is not kept.
void DriverObserver::NoteDriverOutput(std::string_view text) {
  constexpr size_t kLongestLine = 8192;
  FailedAssert& assertion = reporter_.journal().failed_assert();
  const std::lock_guard lock(mutex_);
  if (assertion.is_known != 0) return;
  std::string& line = driver_output_.append(text);
  const size_t end = line.find(": block: [");
  if (end == std::string::npos) {
    line.erase(0, line.size() > kLongestLine ? line.size() : line.rfind('\n') + 1);
    return;
  }
  std::string_view head = std::string_view(line).substr(0, end);
  head.remove_prefix(head.rfind('\n') + 1);
  const std::string_view path = head.substr(0, head.find(':'));
  assertion.file.Set(path.substr(path.rfind('/') + 1));
  assertion.function.Set(head.substr(std::min(head.find(": "), head.size())));
  assertion.is_known = 1;
}

}  // namespace gemmrepro
