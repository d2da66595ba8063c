#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/case/sequence.h"
#include "core/cuda/memory.h"

namespace gemmrepro {

// The streams, events and graphs of one run of a sequence. Throws CudaError.
class StreamSet {
 public:
  // `own` is for work that is no part of the sequence.
  StreamSet(Queue own, const Sequence& sequence);
  StreamSet(const StreamSet&) = delete;
  StreamSet& operator=(const StreamSet&) = delete;
  ~StreamSet();

  // The stream of that number. During a capture, it takes part in that.
  CUstream operator[](uint32_t number);
  // Keeps all streams waiting for a millisecond or two. Each round lets them go in another way.
  void HoldBack(int round);
  // Any action but a call. For a free, it only waits for all streams.
  void Perform(const Action& action);
  // Waits for all streams.
  void Finish();

 private:
  CUevent Record(CUstream stream);
  void Wait(CUstream stream, CUevent event) const;
  void EndCapture(uint32_t graph);

  Queue own_;
  const Driver& cuda_;
  size_t actions_;
  std::map<uint32_t, CUstream> streams_;
  std::vector<CUevent> events_;
  std::map<uint32_t, CUevent> marks_;
  std::map<uint32_t, CUgraphExec> graphs_;
  // Of the capture under way: its streams, the first of which began it, and its starting point.
  std::vector<CUstream> captured_;
  CUevent start_of_capture_ = nullptr;
  std::optional<DeviceBlock> ballast_;
};

}  // namespace gemmrepro
