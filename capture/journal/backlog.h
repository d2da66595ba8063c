// The calls that --all or --match selected, and that are not in a file yet. The backlog lies in the
// journal, so whoever retires that can still write them.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "capture/journal/squeezed_event.h"
#include "capture/journal/trace_spool.h"
#include "core/base/arithmetic.h"

namespace gemmrepro {

// A ring for one writer and one reader. A call stays in it until the reader lets go of it, so one
// that a kill interrupts is read again.
class CallQueue {
 public:
  static constexpr int64_t kBytes = kMiB;

  enum class Pushed : uint8_t { kYes, kFull, kTooLarge };

  struct Batch {
    std::vector<WaitingCall> calls;
    uint64_t end = 0;
  };

  Pushed Push(const Event& event, const ReturnAddresses& backtrace);
  // The oldest calls. What is damaged is passed over.
  Batch Peek(size_t most) const;
  void Release(const Batch& batch) { head_ = batch.end; }
  int64_t bytes_used() const { return static_cast<int64_t>(tail_ - head_); }

 private:
  std::atomic<uint64_t> head_;
  std::atomic<uint64_t> tail_;
  std::array<char, kBytes> ring_;
};

// A file takes a hundred times as long to write as a call in a pack. With a queue for each, the
// calls that are bound for a pack need not wait behind the files.
struct Backlog {
  CallQueue for_files;
  CallQueue for_packs;
  TraceSpool trace;
};

}  // namespace gemmrepro
