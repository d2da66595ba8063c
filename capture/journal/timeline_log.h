// What the program has lately asked of the driver, and how much of it is known to have finished.
// It lies in the journal, so it can be read after the process is gone. Inside the process, the
// Timeline's lock guards it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "capture/journal/event.h"
#include "capture/journal/names.h"

namespace gemmrepro {

// Counts a process's activities from 1, over all its streams.
using Order = uint64_t;
// A stream's place in the log. It goes to another stream only after all its work has finished.
using StreamSlot = uint16_t;

// Who made a launch. The numbers are the schema's.
enum class Issuer : uint8_t { kProgram, kGemm, kOtherCublas, kGraph };

struct Activity {
  enum class Kind : uint8_t {
    kKernel,        // `detail` is the GEMM's number, if it is a GEMM's.
    kGraph,         // A launch of one. `detail` is its number.
    kMark,          // An event is recorded.
    kWait,          // For the mark that lies `detail` activities before it.
    kSync,          // The host has waited for the stream.
    kAllocate,      // `detail` is the size in KiB.
    kBeginCapture,  // `detail` is the graph's number, for these two.
    kEndCapture,
  };
  // Of a graph whose GEMMs are not all known, in place of their count.
  static constexpr uint16_t kUnknownGemms = UINT16_MAX;

  Order order = 0;
  Kind kind = Kind::kKernel;
  Issuer by = Issuer::kProgram;
  bool is_first_of_kernel = false;
  bool is_of_test = false;  // In the library's own memory and stream.
  uint32_t detail = 0;
  StreamSlot stream = 0;
  uint16_t name_or_gemms = 0;  // A kernel's NameId, or how many GEMMs a graph holds.
  Origin origin;

  bool is_launch() const { return kind == Kind::kKernel || kind == Kind::kGraph; }
};

// The launches on a GPU's other streams that nothing orders against one GEMM.
struct Company {
  static constexpr size_t kMostLaunches = 32;

  Order order = 0;  // The GEMM's, as is the stream.
  StreamSlot stream = 0;
  std::vector<Activity> launches;
};

struct FreedRange {
  Order order = 0;
  uint64_t start = 0;
  uint64_t bytes = 0;
  Origin origin;
  uint32_t is_unmap = 0;  // Unlike a free, that does not wait for the kernels which use it.

  bool Overlaps(uint64_t address, int64_t size) const {
    return address - start < bytes || (size > 0 && start - address < static_cast<uint64_t>(size));
  }
};

struct TimelineLog {
  // Several times as many as CUDA's launch queue holds.
  static constexpr size_t kActivities = 4096;
  static constexpr size_t kFrees = 256;
  static constexpr size_t kStreams = 1024;

  struct Stream {
    Order finished;  // Its launches up to this one ran to their end.
    Order lost;      // The last of its launches that the ring has overwritten.
    int32_t device;
  };

  // The first sticky error that a hooked function of the driver returned.
  struct Fault {
    int32_t error;
    int32_t device;
    FixedText<40> noticed_by;
  };

  // Returns the activity's order.
  Order Add(const Activity& activity, StreamSlot stream) {
    Activity& place = activities[activity_count++ % kActivities];
    if (place.order != 0 && place.is_launch()) streams[place.stream].lost = place.order;
    place = activity;
    place.order = ++last_order;
    place.stream = stream;
    __builtin_prefetch(&activities[(activity_count + 1) % kActivities], 1);
    return last_order;
  }

  void AddFree(FreedRange range) {
    range.order = ++last_order;
    frees[free_count++ % kFrees] = range;
  }

  const Stream& StreamOf(const Activity& activity) const {
    return streams[activity.stream % kStreams];
  }
  // Oldest first, for these two.
  std::vector<Activity> Activities() const;
  std::vector<FreedRange> Frees() const;

  // Whether the absence of a launch proves anything: cuBLAS's launches are seen, and nothing is
  // known to have been missed.
  bool is_whole() const { return saw_gemm_launch != 0 && has_gaps == 0; }

  Order last_order;
  uint64_t activity_count;
  uint64_t free_count;
  uint32_t saw_gemm_launch;
  uint32_t has_gaps;
  uint32_t waits_for_each_launch;
  Fault fault;
  std::array<Stream, kStreams> streams;
  alignas(64) std::array<Activity, kActivities> activities;
  std::array<FreedRange, kFrees> frees;
};

// Where the first device-side assert was, from the message that the driver printed. The driver's
// own thread writes it, once.
struct FailedAssert {
  std::atomic<uint32_t> is_known;
  FixedText<64> file;
  FixedText<256> function;
};

}  // namespace gemmrepro
