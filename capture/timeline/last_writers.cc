#include "capture/timeline/last_writers.h"

#include <algorithm>
#include <utility>

#include "core/call/number.h"

namespace gemmrepro {

// A pool hands freed memory to another stream only once that is safe, and does not say how it knew.
[[gnu::noinline]] bool LastWriters::MayHaveBeenFreedSince(uint64_t address, Order order) const {
  const FreedRange& oldest = log_.frees[log_.free_count % TimelineLog::kFrees];
  return oldest.order > order || std::ranges::any_of(log_.frees, [&](const FreedRange& range) {
           return range.order > order && range.Overlaps(address, 1);
         });
}

std::optional<Writer> LastWriters::Replace(uint64_t address, const Stream& stream,
                                           const Writer& writer) {
  if (address == 0) return std::nullopt;
  const Slot last = std::exchange(slots_[Mix(address) % slots_.size()], {address, writer});
  if (last.address != address || last.writer.captured_into != writer.captured_into ||
      streams_.Follows(stream, last.writer.stream, last.writer.order) ||
      MayHaveBeenFreedSince(address, last.writer.order))
    return std::nullopt;
  return last.writer;
}

}  // namespace gemmrepro
