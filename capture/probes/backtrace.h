#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "capture/journal/backlog.h"
#include "capture/journal/event.h"

namespace gemmrepro {

// Of the innermost frames outside this library.
ReturnAddresses ReturnAddressesHere();

// To name an address is a search through all of a library's symbols, so the answers are kept.
// Safe from any thread.
class FrameNames {
 public:
  Frame Of(uint64_t address);
  std::vector<Frame> Of(const ReturnAddresses& addresses);

 private:
  std::mutex mutex_;
  std::map<uint64_t, Frame> known_;
};

}  // namespace gemmrepro
