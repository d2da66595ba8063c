// A process's last calls, in a memory-mapped ring that outlives it, and what it has counted.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/journal/backlog.h"
#include "capture/journal/counters.h"
#include "capture/journal/event.h"
#include "capture/journal/repeats.h"
#include "capture/journal/timeline_log.h"
#include "core/base/file.h"
#include "core/system/process.h"

namespace gemmrepro {

struct JournalLayout;

struct JournalOwner {
  ProcessIdentity process;
  int32_t rank = -1;
  uint64_t token = 0;  // Tells a process's journals apart, of which it has one for each exec.
  int32_t group = 0;   // Its process group.

  std::optional<int> known_rank() const { return rank >= 0 ? std::optional(rank) : std::nullopt; }
};

enum class Ending : uint32_t {
  kNone,     // It runs, or a signal has killed it.
  kInOrder,  // The library has had its last look at the GPU.
  // By `_exit` in a signal handler, where the library can do no more than note it.
  kInHandler,
  kInCrashHandler,
  kInEitherHandler,  // Its mask fits that of a crash, and that of a signal such as SIGTERM.
};

// Whether the GPU is still at work. `record` asks, and a thread of the process answers.
enum class GpuWork : uint32_t { kNotAsked, kAsked, kLooking, kDone, kUnfinished };

// What the process and those outside it tell each other.
struct JournalStatus {
  std::atomic<Ending> ending;
  std::atomic<int32_t> exit_code;
  std::atomic<int32_t> killed_by;        // The signal that its parent saw, or 0.
  std::atomic<uint64_t> reported_fault;  // Its signature, or 0. After one, a death is no news.
  std::atomic<uint32_t> retired;         // Whoever sets this accounts for the journal.
  std::atomic<GpuWork> gpu_work;
  std::atomic<uint32_t> called_cublas;  // A process that only launches kernels has a journal too.
  // When the helper thread last ran, by CoarseMilliseconds(): about when a dead process died.
  std::atomic<int64_t> heartbeat_ms;
};

// Writing is lock-free and safe from any thread. A record that a kill tore is left out on reading.
class Journal {
 public:
  // As deep as CUDA's launch queue: the host cannot be further ahead of a faulting kernel.
  static constexpr size_t kSlots = 1024;
  using Slot = uint32_t;

  // Throws Error where the file cannot be made, or its room cannot be reserved.
  static std::unique_ptr<Journal> Create(const std::string& path, const JournalOwner& owner);
  // In an empty file that lies in memory, or in no file at all.
  static std::unique_ptr<Journal> CreateInMemory(const File& file, const JournalOwner& owner);
  // Another process's journal, as it changes. Throws Error unless this version wrote it.
  static std::unique_ptr<Journal> Attach(const File& file);
  static std::unique_ptr<Journal> FromBytes(std::string_view bytes);

  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // The calls of an attached journal are read from a copy, which has no backlog. To read them in
  // place could hold up its process.
  std::unique_ptr<Journal> Copy() const;

  // Counts a GEMM, and returns its number.
  int64_t NextSequence();
  Slot Begin(const Event& event);
  // For a call that succeeded, and of which nothing new was learned.
  void End(Slot slot);
  void End(Slot slot, const Observed& observed);
  // For a call that is of no interest once it has succeeded.
  void Forget(Slot slot);
  // The record of a call that is still in flight, as a Repeat names it.
  std::optional<uint64_t> RecordIn(Slot slot) const;
  // Whether the record will stay for long enough that a Repeat may refer to it.
  bool IsRecent(uint64_t record) const;
  // One writer at a time, for these two.
  void SetEnvironment(std::string_view encoded);
  void AddCaller(uint64_t address, const Frame& frame);
  void CountUncaptured(Entry entry);
  // Makes room for a backlog, if that can be had. `path` is empty for a journal in memory.
  void ReserveBacklog(const std::string& path);

  JournalOwner owner() const;
  JournalStatus& status() const;
  Counters& counters() const;
  Tallies& tallies() const;
  Repeats& repeats() const;
  Names& names() const;
  TimelineLog& timeline() const;
  FailedAssert& failed_assert() const;
  Backlog* backlog() const;  // Null until it is reserved.
  int64_t calls() const;
  int64_t calls_in_graphs() const;
  // Whether old calls have made room for new ones. The groups and pointer arrays of calls have a
  // ring of their own, and a call is lost with them.
  bool has_overwritten_calls() const;
  bool has_overwritten_arrays() const;
  int64_t uncaptured(Entry entry) const;
  // Oldest first, with the repeats among them. Only the last kSlots have none missing in between.
  std::vector<Event> Events() const;
  std::string Environment() const;
  std::optional<Frame> Caller(uint64_t address) const;

 private:
  explicit Journal(const File& file);

  std::map<uint64_t, Event> Records() const;

  JournalLayout* file_;
};

// Whether the process of a journal still runs. `journal` is null where the file holds none yet.
bool IsJournalLive(const std::string& path, const Journal* journal);
bool IsJournalLive(const std::string& path);

}  // namespace gemmrepro
