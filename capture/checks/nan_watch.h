// --nan: scans each output in the program's own stream, and never waits for the answer.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "capture/bundling/incident.h"
#include "core/cuda/memory.h"

namespace gemmrepro {

class NanWatch {
 public:
  // Where a scan reports, as the device sees it and as the host does.
  struct Ticket {
    ScanFlags* flags = nullptr;
    uint32_t* alarm = nullptr;
  };

  // A call whose scan has not been read. Its repeats share the event.
  struct Pending {
    std::shared_ptr<const Event> event;
    int64_t sequence = 0;
    Origin origin;
  };

  // False once the first GEMM that made a NaN has been found.
  bool active() const { return !found_born_; }
  // Remembers the call until its scan has run.
  Ticket Enrol(const Driver& cuda, Pending call, bool on_device);
  // Incidents, with only their trigger and call, for what the scans have found since last asked.
  // The first call with a bad input is reported too, but the search goes on.
  std::vector<Incident> Collect();

 private:
  // More than the launch queue can hold, at two kernels a call.
  static constexpr size_t kPending = 1024;

  struct Board {
    uint32_t alarm;
    std::array<ScanFlags, kPending> flags;
  };

  std::mutex mutex_;
  std::optional<PinnableBlock> block_;
  std::atomic<Board*> board_ = nullptr;
  std::vector<Pending> pending_;
  size_t next_ = 0;
  std::atomic<bool> found_born_ = false;
  bool found_inherited_ = false;
};

}  // namespace gemmrepro
