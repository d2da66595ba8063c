// Streams, launches and GEMMs. timeline_graphs.cc has graphs and memory, and
// timeline_company.cc what runs beside a GEMM.
#include "capture/timeline/timeline.h"

#include "capture/probes/context.h"
#include "core/call/number.h"

namespace gemmrepro {
namespace {

// Its address tells this thread from all that are alive.
thread_local char thread_token __attribute__((tls_model("initial-exec")));

CUcontext CurrentContext(const Driver& cuda) {
  CUcontext context = nullptr;
  cuda.cuCtxGetCurrent(&context);
  return context;
}

// A handle is even, so an odd number is no stream's.
StreamKey KeyOf(const Driver& cuda, CUstream handle) {
  if (handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD)
    return reinterpret_cast<StreamKey>(handle);
  const auto context = reinterpret_cast<uint64_t>(CurrentContext(cuda));
  return (handle == CU_STREAM_LEGACY ? context
                                     : context + Mix(reinterpret_cast<uint64_t>(&thread_token))) |
         1;
}

// To ask for the flags of a stream that is being captured would ruin the capture.
StreamFacts FactsOf(const Driver& cuda, CUstream handle, bool& is_capturing) {
  StreamFacts facts{.context = CurrentContext(cuda), .is_legacy = handle == CU_STREAM_LEGACY};
  cuda.cuCtxGetDevice(&facts.device);
  if (facts.is_legacy) return facts;
  const RelaxedCapture relaxed(cuda);
  is_capturing = ProbeContext(cuda, handle).capturing;
  unsigned flags = 0;
  if (!is_capturing && handle != CU_STREAM_PER_THREAD && cuda.cuStreamGetFlags != nullptr)
    cuda.cuStreamGetFlags(handle, &flags);
  facts.is_blocking = (flags & CU_STREAM_NON_BLOCKING) == 0;
  return facts;
}

}  // namespace

Stream* Timeline::StreamOf(const Driver& cuda, CUstream handle, Lock& lock) {
  const StreamKey key = KeyOf(cuda, handle);
  Stream* known = streams_.Find(key);
  return known != nullptr ? known : AddStream(cuda, handle, key, lock);
}

[[gnu::cold, gnu::noinline]] Stream* Timeline::AddStream(const Driver& cuda, CUstream handle,
                                                         StreamKey key, Lock& lock) {
  // A profiler may hook these questions, and make calls of its own.
  lock.unlock();
  bool is_capturing = false;
  const StreamFacts facts = FactsOf(cuda, handle, is_capturing);
  lock.lock();
  if (Stream* known = streams_.Find(key)) return known;
  Stream* stream = streams_.Add(key, facts);
  if (stream == nullptr || !is_capturing) return stream;
  // The start of that capture was missed.
  log_.has_gaps = 1;
  const std::shared_ptr<Graph> graph = graphs_.Begin();
  graph->may_hold_more = true;
  return streams_.JoinCapture(*stream, graph);
}

Order Timeline::Append(Stream& stream, const Activity& activity) {
  // What is only captured would push the launches that ran out of the log.
  const Order order = stream.capture ? ++log_.last_order : log_.Add(activity, stream.slot);
  streams_.Advance(stream, order);
  horizon_.store(order, std::memory_order_release);
  return order;
}

Launched Timeline::Launch(Stream& stream, const Activity& launch) {
  const Order order = Append(stream, launch);
  if (!stream.capture) stream.last_launch = order;
  if (!companies_.empty() && stream.slot != stream_of_companies_) JoinCompanies(stream, launch);
  return {order, stream.key, !stream.capture, stream.is_stuck};
}

[[gnu::hot, gnu::flatten]] Launched Timeline::NoteKernel(const Driver& cuda, CUstream handle,
                                                         const Activity& launch) {
  Lock lock(mutex_);
  Stream* stream = StreamOf(cuda, handle, lock);
  if (launch.by == Issuer::kGemm) log_.saw_gemm_launch = 1;
  return stream != nullptr ? Launch(*stream, launch) : Launched();
}

Launched Timeline::NoteStreamWork(const Driver& cuda, const DriverCall& call) {
  Lock lock(mutex_);
  Stream* stream = StreamOf(cuda, call.stream(), lock);
  if (stream == nullptr) return {};
  streams_.Advance(*stream, ++log_.last_order);
  horizon_.store(log_.last_order, std::memory_order_release);
  if (call.effect() != Effect::kFill && stream->capture)
    stream->capture->orders_unseen |= call.effect() == Effect::kHostFunction;
  else if (call.effect() != Effect::kFill)
    streams_.Presume(*stream);
  return {stream->last, stream->key, !stream->capture};
}

void Timeline::NoteEventRecord(Stream& stream, const DriverCall& call) {
  Append(stream, {.kind = Activity::Kind::kMark});
  const bool is_external =
      call.effect() == Effect::kRecordEventFlags && (call.words[2] & CU_EVENT_RECORD_EXTERNAL) != 0;
  if (!is_external || !stream.capture) return streams_.Record(call.words[0], stream);
  stream.capture->orders_unseen = true;
  streams_.RecordUnknown(call.words[0]);
}

void Timeline::NoteEventWait(Stream& waiter, const DriverCall& call) {
  const uint64_t event = call.words[1];
  if (waiter.capture && (call.words[2] & CU_EVENT_WAIT_EXTERNAL) != 0) {
    waiter.capture->orders_unseen = true;
    return;
  }
  std::shared_ptr<Graph> graph = streams_.CaptureOf(event);
  Stream* stream =
      graph && graph->is_open ? streams_.JoinCapture(waiter, std::move(graph)) : &waiter;
  if (stream == nullptr) return;
  const Order mark = streams_.Wait(*stream, event);
  Append(*stream, {.kind = Activity::Kind::kWait,
                   .detail = static_cast<uint32_t>(log_.last_order + 1 - mark)});
}

void Timeline::NoteOrdering(const Driver& cuda, const DriverCall& call, Order horizon) {
  using enum Effect;
  const bool has_stream = call.symbol.function->stream != DriverFunction::kNoStream;
  auto* context =
      reinterpret_cast<CUcontext>(call.effect() == kAwaitNamedContext ? call.words[0] : 0);
  if (context == nullptr && IsOneOf(call.effect(), kAwaitContext, kAwaitNamedContext))
    context = CurrentContext(cuda);
  Lock lock(mutex_);
  Stream* stream = has_stream ? StreamOf(cuda, call.stream(), lock) : nullptr;
  if (has_stream && stream == nullptr) return;
  switch (call.effect()) {
    case kRecordEvent:
    case kRecordEventFlags:
      return NoteEventRecord(*stream, call);
    case kRecordOtherwise:
      return streams_.RecordUnknown(call.words[1]);
    case kWaitForEvent:
      return NoteEventWait(*stream, call);
    case kAwaitEvent:
      return streams_.FinishEvent(call.words[0], horizon);
    case kBlockingCopy:
    case kAwaitStream:
      // A loop that polls would otherwise fill the log.
      if (stream->last_launch > log_.streams[stream->slot].finished)
        log_.Add({.kind = Activity::Kind::kSync}, stream->slot);
      return streams_.Finish(*stream, horizon);
    case kAwaitContext:
    case kAwaitNamedContext:
      return streams_.FinishContext(context, horizon);
    default:
      return streams_.NoteUnseenWait();
  }
}

void Timeline::BeforeDestruction(const Driver& cuda, const DriverCall& call) {
  const StreamKey key = call.effect() == Effect::kDestroyStream ? KeyOf(cuda, call.stream()) : 0;
  const Lock lock(mutex_);
  if (call.effect() == Effect::kDestroyStream) streams_.Remove(key);
  if (call.effect() == Effect::kDestroyEvent) streams_.Forget(call.words[0]);
  if (call.effect() == Effect::kDestroyGraph) graphs_.Forget(call.words[0]);
  if (call.effect() == Effect::kEndContext) streams_.RemoveAll();
}

std::optional<Race> Timeline::NoteWrites(const Stream& stream, Writes writes,
                                         const Writer& writer) {
  const std::optional<Writer> in_output = writers_.Replace(writes.output, stream, writer);
  const std::optional<Writer> in_workspace = writers_.Replace(writes.workspace, stream, writer);
  if (log_.has_gaps != 0) return std::nullopt;
  if (in_output) return Race{*in_output, writer, Role::d};
  if (in_workspace) return Race{*in_workspace, writer, Role::workspace};
  return std::nullopt;
}

[[gnu::hot, gnu::flatten]] std::optional<Race> Timeline::NoteGemm(int64_t sequence, Writes writes,
                                                                  const QueuedWork& work,
                                                                  const Event* captured) {
  // A kernel cannot know what scratch memory holds, so a call that uses its workspace queues
  // something to fill that and something to read it. One that queues a single kernel does not.
  if (work.operations < 2) writes.workspace = 0;
  const Lock lock(mutex_);
  const Stream* stream = work.operations > 0 ? streams_.Find(work.stream) : nullptr;
  if (stream == nullptr) return std::nullopt;
  if (stream->capture && captured != nullptr) graphs_.AddGemm(*stream->capture, *captured, writes);
  return NoteWrites(
      *stream, writes,
      {sequence, work.order, stream->slot, stream->capture ? stream->capture->number : 0});
}

void Timeline::NoteWaitFor(const Launched& launched, bool has_finished) {
  const Lock lock(mutex_);
  Stream* stream = streams_.Find(launched.stream);
  if (stream == nullptr) return;
  stream->is_stuck = !has_finished;
  if (has_finished) streams_.FinishUnknownToProgram(*stream, launched.order);
}

void Timeline::NoteFault(int error, int device, std::string_view noticed_by) {
  const Lock lock(mutex_);
  if (log_.fault.error != 0) return;
  log_.fault.noticed_by.Set(noticed_by);
  log_.fault.device = device;
  log_.fault.error = error;
  has_fault_ = true;
}

void Timeline::NoteGap() {
  const Lock lock(mutex_);
  log_.has_gaps = 1;
}

void Timeline::PresumeAllDone() {
  const Lock lock(mutex_);
  streams_.PresumeAll();
}

bool Timeline::MayBeCapturing() const {
  const Lock lock(mutex_);
  return log_.has_gaps != 0 || streams_.IsAnyCaptured();
}

bool Timeline::HasFinished(const Launched& launched) {
  const Lock lock(mutex_);
  const Stream* stream = streams_.Find(launched.stream);
  return stream != nullptr && log_.streams[stream->slot].finished >= launched.order;
}

std::unique_ptr<TimelineLog> Timeline::Snapshot() const {
  const Lock lock(mutex_);
  return std::make_unique<TimelineLog>(log_);
}

}  // namespace gemmrepro
