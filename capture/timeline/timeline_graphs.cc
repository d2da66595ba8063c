// The timeline's graphs, and the memory that they hold.
#include <algorithm>
#include <span>

#include "capture/probes/context.h"
#include "capture/timeline/timeline.h"

namespace gemmrepro {
namespace {

// Of a longer graph, only the last so many are looked at for a race, to keep its launch cheap.
constexpr size_t kMostGemmsCompared = 16;

}  // namespace

void Timeline::BeforeCapture(const Driver& cuda, CUstream stream) {
  Lock lock(mutex_);
  StreamOf(cuda, stream, lock);
}

uint32_t Timeline::CaptureOf(const Driver& cuda, CUstream handle) {
  Lock lock(mutex_);
  const Stream* stream = StreamOf(cuda, handle != nullptr ? handle : CU_STREAM_LEGACY, lock);
  return stream != nullptr && stream->capture ? stream->capture->number : 0;
}

void Timeline::NoteGraphChange(const Driver& cuda, const DriverCall& call) {
  using enum Effect;
  Lock lock(mutex_);
  const DriverCall::Words& words = call.words;
  switch (call.effect()) {
    case kCaptureIntoGraph:
    case kBeginCapture: {
      Stream* stream = StreamOf(cuda, call.stream(), lock);
      const std::shared_ptr<Graph> graph = graphs_.Begin();
      // That may be the body of a conditional node, in a graph which is not named.
      if (call.effect() == kCaptureIntoGraph) graphs_.NoteEdit();
      if (stream == nullptr) return;
      log_.Add({.kind = Activity::Kind::kBeginCapture, .detail = graph->number}, stream->slot);
      streams_.JoinCapture(*stream, graph);
      return;
    }
    case kCopyGraph:
    case kInstantiateGraph:
      return graphs_.Copy(call.ResultIn(0), words[1], call.effect() == kInstantiateGraph);
    case kUpdateGraph:
      return graphs_.Copy(words[0], words[1], true);
    case kAddChildGraph:
      return graphs_.AddChild(words[1], words[4]);
    case kEditExecutable:
      graphs_.Of(words[0])->was_edited = true;
      return;
    default:
      return graphs_.NoteEdit();
  }
}

// A capture that has been ruined ends too.
void Timeline::NoteEndOfCapture(const Driver& cuda, const DriverCall& call, CUresult result) {
  if (result != CUDA_SUCCESS && ProbeContext(cuda, call.stream()).capturing) return;
  Lock lock(mutex_);
  const Stream* stream = StreamOf(cuda, call.stream(), lock);
  const std::shared_ptr<Graph> graph = stream != nullptr ? stream->capture : nullptr;
  if (!graph) return;
  graph->is_open = false;
  log_.Add({.kind = Activity::Kind::kEndCapture, .detail = graph->number}, stream->slot);
  streams_.EndCapture(graph.get());
  if (result == CUDA_SUCCESS && call.words[1] != 0) graphs_.Name(call.ResultIn(1), graph);
}

GraphLaunch Timeline::BeforeGraphLaunch(uint64_t executable) {
  const Lock lock(mutex_);
  GraphLaunch launch{graphs_.Of(executable)};
  if (launch.graph->was_edited) return launch;
  for (const Graph::Suspect& suspect : launch.graph->freed) {
    Event& event =
        launch.suspects.emplace_back(suspect, launch.graph->gemms[suspect.buffer.gemm]->Unpacked())
            .second;
    event.observed.graph = launch.graph->number;
  }
  return launch;
}

std::pair<int64_t, int64_t> Timeline::GemmRangeOf(uint64_t executable) {
  const Lock lock(mutex_);
  const auto& gemms = graphs_.Of(executable)->gemms;
  if (gemms.empty()) return {};
  return std::minmax(gemms.front()->sequence, gemms.back()->sequence);
}

void Timeline::NoteMappedAgain(Graph& graph, const HeldBuffer& buffer) {
  const Lock lock(mutex_);
  std::erase_if(graph.freed,
                [&](const Graph::Suspect& x) { return x.buffer.address == buffer.address; });
}

Launched Timeline::NoteGraphLaunch(const Driver& cuda, CUstream handle, const Graph& graph,
                                   const Origin& origin, std::optional<Race>& race) {
  Lock lock(mutex_);
  Stream* stream = StreamOf(cuda, handle, lock);
  if (stream == nullptr) return {};
  if (stream->capture) stream->capture->may_hold_more = true;
  const Launched launched =
      Launch(*stream, {.kind = Activity::Kind::kGraph,
                       .by = Issuer::kGraph,
                       .detail = graph.number,
                       .name_or_gemms = graph.is_known() ? static_cast<uint16_t>(graph.gemms.size())
                                                         : Activity::kUnknownGemms,
                       .origin = origin});
  if (!graph.is_known() || graph.orders_unseen) streams_.PresumeAll();
  if (!graph.is_known() || graph.orders_unseen || stream->capture) return launched;
  for (const auto& gemm :
       std::span(graph.gemms).last(std::min(graph.gemms.size(), kMostGemmsCompared))) {
    std::optional<Race> found = NoteWrites(
        *stream, gemm->writes, {gemm->sequence, launched.order, stream->slot, 0, graph.number});
    // CUDA itself orders the launches of one executable.
    if (found && !race && found->first.launched_graph != graph.number) race = found;
  }
  return launched;
}

std::vector<Event> Timeline::GemmsOfGraph(uint32_t number) const {
  const Lock lock(mutex_);
  const std::shared_ptr<Graph> graph = graphs_.WithNumber(number);
  std::vector<Event> events;
  if (!graph) return events;
  for (const auto& gemm : graph->gemms)
    events.emplace_back(gemm->Unpacked()).observed.graph = number;
  return events;
}

void Timeline::NoteAllocation(const Driver& cuda, const DriverCall& call) {
  const uint64_t bytes = call.words[1];
  Lock lock(mutex_);
  const bool has_stream = call.symbol.function->stream != DriverFunction::kNoStream;
  const Stream* stream = has_stream ? StreamOf(cuda, call.stream(), lock) : nullptr;
  if (stream != nullptr && stream->capture) {
    // The graph maps that itself, at each launch.
    stream->capture->own_allocations.push_back({.start = call.ResultIn(0), .bytes = bytes});
    return;
  }
  log_.Add({.kind = Activity::Kind::kAllocate, .detail = static_cast<uint32_t>(bytes / kKiB)}, 0);
}

void Timeline::NoteFree(const Driver& cuda, const DriverCall& call, const FreedRange& range) {
  Lock lock(mutex_);
  const Stream* stream =
      call.effect() == Effect::kFreeInStream ? StreamOf(cuda, call.stream(), lock) : nullptr;
  log_.AddFree(range);
  if (stream == nullptr || !stream->capture) graphs_.NoteFree(range);
  // cuMemFree waits for the whole GPU, as a rule.
  if (call.effect() == Effect::kFree) streams_.PresumeAll();
}

}  // namespace gemmrepro
