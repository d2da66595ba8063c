// A process's last calls, in a memory-mapped ring that outlives it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/journal/event.h"

namespace gemmrepro {

struct JournalFile;

struct JournalOwner {
  uint64_t recorder = 0;  // The `record` that started the process; 0 for none.
  int32_t pid = 0;
  int32_t rank = -1;
};

// Writing is lock-free and safe from any thread. A record that a kill tore is left out on reading.
class Journal {
 public:
  // As deep as CUDA's launch queue: the host cannot be further ahead of a faulting kernel.
  static constexpr size_t kSlots = 1024;
  using Slot = uint32_t;

  // Throws Error where the file cannot be made, or its room cannot be reserved.
  static std::unique_ptr<Journal> Create(const std::string& path, const JournalOwner& owner);
  static std::unique_ptr<Journal> CreateInMemory();
  // A copy of a journal file. Throws Error for a file that this version did not write.
  static std::unique_ptr<Journal> Load(const std::string& path);
  static std::unique_ptr<Journal> FromBytes(std::string_view bytes);
  // Whether the process that writes the file still runs.
  static bool IsLive(const std::string& path);
  static void Remove(const std::string& path);

  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // Counts a GEMM, and returns its number.
  int64_t NextSequence();
  Slot Begin(const Event& event);
  // For a call that succeeded, and of which nothing new was learned.
  void End(Slot slot);
  void End(Slot slot, const Observed& observed);
  // For a call that is of no interest once it has succeeded.
  void Forget(Slot slot);
  // One writer at a time, for these two.
  void SetEnvironment(std::string_view encoded);
  void AddCaller(uint64_t address, const Frame& frame);
  void CountUncaptured(Entry entry);
  // The process is ending in a way that leaves nothing to recover. Async-signal-safe.
  void MarkSettled();
  // Its fault has been written, so its death is no news.
  void MarkFaultReported();

  JournalOwner owner() const;
  bool settled() const;
  bool fault_reported() const;
  int64_t calls() const;
  int64_t calls_in_graphs() const;
  // Whether old calls have made room for new ones. The groups and pointer arrays of calls have a
  // ring of their own, and a call is lost with them.
  bool has_overwritten_calls() const;
  bool has_overwritten_arrays() const;
  int64_t uncaptured(Entry entry) const;
  // Oldest first.
  std::vector<Event> Events() const;
  std::string Environment() const;
  std::optional<Frame> Caller(uint64_t address) const;

 private:
  explicit Journal(void* mapping) : file_(static_cast<JournalFile*>(mapping)) {}

  JournalFile* file_;
};

}  // namespace gemmrepro
