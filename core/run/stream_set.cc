#include "core/run/stream_set.h"

#include <algorithm>

#include "core/base/arithmetic.h"

namespace gemmrepro {

StreamSet::StreamSet(Queue own, const Sequence& sequence)
    : own_(own), cuda_(own.cuda), actions_(sequence.size()) {
  if (cuda_.cuStreamWaitEvent == nullptr || cuda_.cuGraphInstantiateWithFlags == nullptr)
    throw Impossible("the driver is too old to replay a sequence");
  for (const Action& action : sequence) {
    if (action.verb != Verb::kFree && !streams_.contains(action.stream))
      Check(cuda_.cuStreamCreate(&streams_[action.stream], CU_STREAM_NON_BLOCKING),
            "creating a stream");
  }
}

StreamSet::~StreamSet() {
  if (!captured_.empty()) {
    CUgraph abandoned = nullptr;
    cuda_.cuStreamEndCapture(captured_.front(), &abandoned);
    if (abandoned != nullptr) cuda_.cuGraphDestroy(abandoned);
  }
  cuda_.cuStreamSynchronize(own_.stream);
  for (const auto& [number, stream] : streams_) {
    cuda_.cuStreamSynchronize(stream);
    cuda_.cuStreamDestroy(stream);
  }
  for (const auto& [number, graph] : graphs_) {
    if (graph != nullptr) cuda_.cuGraphExecDestroy(graph);
  }
  for (CUevent event : events_) cuda_.cuEventDestroy(event);
}

CUevent StreamSet::Record(CUstream stream) {
  CUevent event = nullptr;
  Check(cuda_.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "creating an event");
  events_.push_back(event);
  Check(cuda_.cuEventRecord(event, stream), "recording an event");
  return event;
}

void StreamSet::Wait(CUstream stream, CUevent event) const {
  Check(cuda_.cuStreamWaitEvent(stream, event, 0), "making a stream wait");
}

CUstream StreamSet::operator[](uint32_t number) {
  CUstream stream = streams_.at(number);
  if (!captured_.empty() && std::ranges::count(captured_, stream) == 0) {
    Wait(stream, start_of_capture_);
    captured_.push_back(stream);
  }
  return stream;
}

// To fill memory is work of a known length that needs no kernel.
void StreamSet::HoldBack(int round) {
  constexpr int64_t kBallastBytes = 256 * kMiB;
  constexpr size_t kLeastFills = 8;
  constexpr int kWays = 3;
  constexpr int kLongestLag = 8;
  ballast_.emplace(cuda_, kBallastBytes);
  for (size_t i = 0; i < kLeastFills + actions_; ++i)
    FillBytes(own_, ballast_->begin(), 0, kBallastBytes);
  CUevent gate = Record(own_.stream);
  // Every other stream may lag, by microseconds in early rounds and a millisecond in late ones.
  const int lag = 1 + round / kWays % kLongestLag;
  int place = 0;
  for (const auto& [number, stream] : streams_) {
    Wait(stream, gate);
    const bool is_late = round % kWays == 1 + place++ % 2;
    for (int i = 0; is_late && i < lag; ++i)
      FillBytes({cuda_, stream}, ballast_->begin(), 0, kBallastBytes >> 2 * (kLongestLag - lag));
  }
}

void StreamSet::EndCapture(uint32_t number) {
  CUstream first = captured_.front();
  for (CUstream stream : captured_) {
    if (stream != first) Wait(first, Record(stream));
  }
  captured_.clear();
  CUgraph graph = nullptr;
  Check(cuda_.cuStreamEndCapture(first, &graph), "ending a graph capture");
  const CUresult result = cuda_.cuGraphInstantiateWithFlags(&graphs_[number], graph, 0);
  cuda_.cuGraphDestroy(graph);
  Check(result, "instantiating a graph");
}

void StreamSet::Perform(const Action& action) {
  if (action.verb == Verb::kFree) return Finish();
  if (action.verb == Verb::kEndCapture) return EndCapture(action.target);
  CUstream stream = (*this)[action.stream];
  switch (action.verb) {
    case Verb::kMark:
      marks_[action.target] = Record(stream);
      return;
    case Verb::kWait:
      return Wait(stream, marks_.at(action.target));
    case Verb::kSync:
      return Queue{cuda_, stream}.Wait();
    case Verb::kBeginCapture:
      Check(cuda_.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED),
            "starting a graph capture");
      captured_ = {stream};
      start_of_capture_ = Record(stream);
      return;
    case Verb::kLaunch:
      return Check(cuda_.cuGraphLaunch(graphs_.at(action.target), stream), "launching a graph");
    default:
      return;
  }
}

void StreamSet::Finish() {
  if (!captured_.empty()) return;
  for (const auto& [number, stream] : streams_) Queue{cuda_, stream}.Wait();
}

}  // namespace gemmrepro
