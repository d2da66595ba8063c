// Streams, graph capture and events. Work runs as it is issued, or under SIM_ASYNC when the host
// waits.
#include <chrono>
#include <cstdlib>
#include <deque>
#include <memory>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "tests/sim/driver/private.h"
#include "tests/sim/driver/state.h"

struct CUgraph_st {
  std::vector<std::function<void()>> nodes;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  CUcontext context = nullptr;
  bool blocking = true;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id capturer;
  std::shared_ptr<CUgraph_st> graph;  // Shared by the streams of one capture.
  // Under SIM_ASYNC. Each returns false while it has to wait.
  std::deque<std::function<bool()>> queue;
};

// One recording of an event, which may outlive that.
struct Recording {
  std::chrono::steady_clock::time_point time;
  bool completed = false;
};

struct CUevent_st {
  std::shared_ptr<Recording> recording = std::make_shared<Recording>(Recording{.completed = true});
  CUstream capturing = nullptr;  // The stream, if that was being captured.
};

namespace sim {
namespace {

// A host that polls is waiting: this many queries in a row count as a synchronisation.
constexpr int kPollsPerWait = 8;

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

std::set<CUstream>& Streams() {
  static auto* streams = new std::set<CUstream>;
  return *streams;
}

bool IsLegacy(CUstream stream) { return stream == nullptr || stream == CU_STREAM_LEGACY; }

bool IsDefault(CUstream stream) { return IsLegacy(stream) || stream == CU_STREAM_PER_THREAD; }

bool IsCapturing(CUstream stream) {
  return !IsDefault(stream) && stream->status != CU_STREAM_CAPTURE_STATUS_NONE;
}

// Whether using the legacy stream would wait for `stream`.
bool JoinsLegacy(CUstream stream) { return stream->blocking && stream->context == Current(); }

// Invalidates each capture whose stream satisfies `affected`; true if there was one.
bool Invalidate(const std::function<bool(CUstream)>& affected) {
  const auto lock = Lock();
  bool any = false;
  for (CUstream stream : Streams()) {
    if (!IsCapturing(stream) || !affected(stream)) continue;
    stream->status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    any = true;
  }
  return any;
}

CUresult CheckStream(CUstream stream) {
  SIM_TRY(CheckContext());
  const auto lock = Lock();
  return IsDefault(stream) || Streams().contains(stream) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult UseStream(CUstream stream) {
  SIM_TRY(CheckStream(stream));
  return IsLegacy(stream) && Invalidate(JoinsLegacy) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
                                                     : CUDA_SUCCESS;
}

CUresult ObserveStream(CUstream stream) {
  SIM_TRY(UseStream(stream));
  return Invalidate([&](CUstream other) { return other == stream; })
             ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
             : CUDA_SUCCESS;
}

// Each stream does one piece of its work. Returns whether any did.
bool RunOneRound() {
  bool has_run = false;
  const auto lock = Lock();
  for (CUstream stream : Streams()) {
    if (stream->queue.empty() || stream->context != Current() || !stream->queue.front()()) continue;
    stream->queue.pop_front();
    has_run = true;
  }
  return has_run;
}

CUresult Poll(bool is_queued) {
  if (is_queued && RunOneRound()) return CUDA_ERROR_NOT_READY;
  const auto lock = Lock();
  CUctx_st& context = *Current();
  if (!context.Stalled()) return CUDA_SUCCESS;
  if (context.hung || ++context.polls < kPollsPerWait) return CUDA_ERROR_NOT_READY;
  return context.error = context.pending;
}

bool Stalled() {
  const auto lock = Lock();
  return Current()->Stalled();
}

}  // namespace

bool IsAsync() {
  static const bool is_async = std::getenv("SIM_ASYNC") != nullptr;
  return is_async;
}

void RunQueuedWork(CUstream only) {
  while (IsAsync() && (IsDefault(only) || !only->queue.empty()) && RunOneRound()) {
  }
}

CUresult Enqueue(CUstream stream, const std::function<void()>& work) {
  SIM_TRY(UseStream(stream));
  if (const auto lock = Lock(); IsCapturing(stream)) {
    if (stream->status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
      return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    stream->graph->nodes.push_back(work);
    return CUDA_SUCCESS;
  }
  if (const auto lock = Lock(); IsAsync() && !IsDefault(stream)) {
    stream->queue.emplace_back([work] {
      if (!Stalled()) work();
      return true;
    });
    return CUDA_SUCCESS;
  }
  RunQueuedWork(nullptr);
  if (!Stalled()) work();
  return CUDA_SUCCESS;
}

CUresult CheckUnsafeCall() {
  const auto forbids = [](CUstream stream) {
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    if (stream->capturer == std::this_thread::get_id()) {
      return stream->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    }
    return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && stream->mode == thread_mode;
  };
  return Invalidate(forbids) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult EnqueueKernel(CUstream stream, const std::function<void()>& kernel) {
  SIM_TRY(CheckContext());
  const bool was_stalled = Stalled();
  SIM_TRY(Enqueue(stream, kernel));
  const auto lock = Lock();
  CUctx_st& context = *Current();
  context.polls = 0;
  if (was_stalled && --context.launches_left <= 0) context.error = context.pending;
  return CUDA_SUCCESS;
}

}  // namespace sim

using namespace sim;

extern "C" {

CUresult cuCtxSynchronize() {
  SIM_TRY(CheckContext());
  if (Invalidate([](CUstream stream) { return stream->context == Current(); })) {
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  return Drain();
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  SIM_TRY(CheckContext());
  const auto lock = Lock();
  *stream = new CUstream_st;
  (*stream)->context = Current();
  (*stream)->blocking = (flags & CU_STREAM_NON_BLOCKING) == 0;
  Streams().insert(*stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  SIM_TRY(ObserveStream(stream));
  *flags = IsDefault(stream) || stream->blocking ? 0 : CU_STREAM_NON_BLOCKING;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  const auto lock = Lock();
  if (Streams().contains(stream)) RunQueuedWork(stream);
  if (Streams().erase(stream) == 0) return CUDA_ERROR_INVALID_HANDLE;
  delete stream;
  return CheckContext();
}

CUresult cuStreamSynchronize(CUstream stream) {
  SIM_TRY(ObserveStream(stream));
  return Drain(stream);
}

CUresult cuStreamQuery(CUstream stream) {
  SIM_TRY(ObserveStream(stream));
  return Poll(!IsDefault(stream) && !stream->queue.empty());
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  SIM_TRY(UseStream(stream));
  const auto lock = Lock();
  if (IsDefault(stream)) return CUDA_SUCCESS;
  CUstream source = event->capturing;
  if (source != nullptr && Streams().contains(source) && IsCapturing(source)) {
    stream->status = source->status;
    stream->mode = source->mode;
    stream->capturer = source->capturer;
    stream->graph = source->graph;
  } else if (IsAsync()) {
    stream->queue.emplace_back(
        [recording = event->recording] { return recording->completed || Stalled(); });
  }
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  return Enqueue(stream, [=] { function(argument); });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  SIM_TRY(CheckStream(stream));
  const auto lock = Lock();
  if (IsLegacy(stream)) {
    for (CUstream other : Streams()) {
      if (IsCapturing(other) && JoinsLegacy(other)) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
  }
  *status = IsDefault(stream) ? CU_STREAM_CAPTURE_STATUS_NONE : stream->status;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  SIM_TRY(CheckStream(stream));
  if (IsDefault(stream)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  const auto lock = Lock();
  if (IsCapturing(stream)) return CUDA_ERROR_ILLEGAL_STATE;
  stream->status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  stream->mode = mode;
  stream->capturer = std::this_thread::get_id();
  stream->graph = std::make_shared<CUgraph_st>();
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = nullptr;
  SIM_TRY(CheckStream(stream));
  const auto lock = Lock();
  if (!IsCapturing(stream)) return CUDA_ERROR_ILLEGAL_STATE;
  const std::shared_ptr<CUgraph_st> captured = stream->graph;
  bool is_ruined = false;
  for (CUstream other : Streams()) {
    if (other->graph != captured) continue;
    other->graph.reset();
    is_ruined |= std::exchange(other->status, CU_STREAM_CAPTURE_STATUS_NONE) ==
                 CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  }
  if (is_ruined) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  *graph = new CUgraph_st(*captured);
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  SIM_TRY(CheckContext());
  if (graph == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *executable = new CUgraphExec_st{*graph};
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  if (executable == nullptr) return CUDA_ERROR_INVALID_VALUE;
  SIM_TRY(UseStream(stream));
  for (const auto& node : executable->nodes) Enqueue(stream, node);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo*) {
  executable->nodes = graph->nodes;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  delete executable;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  SIM_TRY(CheckContext());
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  SIM_TRY(CheckStream(stream));
  event->capturing = IsCapturing(stream) ? stream : nullptr;
  event->recording = std::make_shared<Recording>();
  return Enqueue(stream, [recording = event->recording] {
    *recording = {std::chrono::steady_clock::now(), true};
  });
}

CUresult cuEventQuery(CUevent event) {
  SIM_TRY(CheckContext());
  return event->recording->completed ? CUDA_SUCCESS : Poll(IsAsync());
}

CUresult cuEventSynchronize(CUevent event) {
  return event->recording->completed ? CheckContext() : Drain();
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  SIM_TRY(CheckContext());
  if (!start->recording->completed || !end->recording->completed) return CUDA_ERROR_NOT_READY;
  *milliseconds =
      std::chrono::duration<float, std::milli>(end->recording->time - start->recording->time)
          .count();
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

// The driver keeps the name that CUDA 12 and earlier use.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

}  // extern "C"
