// Finds two GEMMs that write the same memory with nothing to order them.
#pragma once

#include <array>
#include <optional>

#include "capture/timeline/streams.h"

namespace gemmrepro {

// One GEMM's run.
struct Writer {
  int64_t sequence = 0;
  Order order = 0;  // Of its last launch, or of its graph's.
  StreamSlot stream = 0;
  uint32_t captured_into = 0;   // The graph, if it was only being captured.
  uint32_t launched_graph = 0;  // The graph, if the launch of one ran it.
};

// Remembers the last GEMM that wrote at each address. Memory counts as the same only if it starts
// at the same address: streams that fill the tiles of one matrix are common, and right.
class LastWriters {
 public:
  LastWriters(const Streams& streams, const TimelineLog& log) : streams_(streams), log_(log) {}

  // Notes the new writer, and returns the last one if that may still be writing.
  std::optional<Writer> Replace(uint64_t address, const Stream& stream, const Writer& writer);

 private:
  struct Slot {
    uint64_t address = 0;
    Writer writer;
  };

  bool MayHaveBeenFreedSince(uint64_t address, Order order) const;

  const Streams& streams_;
  const TimelineLog& log_;
  std::array<Slot, 1024> slots_{};  // An address that shares a slot pushes the other out.
};

}  // namespace gemmrepro
