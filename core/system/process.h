// Whether a process still runs. Its number alone does not say: numbers are used again, and each
// machine and container has its own.
#pragma once

#include <cstdint>

namespace gemmrepro {

struct ProcessIdentity {
  uint64_t machine = 0;  // A hash of the host, its boot and its namespace of numbers. 0 if unknown.
  int64_t started = 0;   // In clock ticks since the boot.
  int32_t pid = 0;

  // Tells it from any other process, and stays the same through an exec.
  uint64_t Hash() const;
  bool operator==(const ProcessIdentity&) const = default;
};

// A zombie is gone. A process that this one cannot see, as on another machine, is unknown.
enum class ProcessState : uint8_t { kRunning, kStopped, kGone, kUnknown };

// The time now, on the clock of ProcessIdentity::started.
int64_t TicksSinceBoot();

ProcessIdentity IdentityOf(int pid);
ProcessState StateOf(const ProcessIdentity& process);

// Whether this process's first thread has ended, and at most `count` others live on.
bool HasOnlyThreadsLeft(int count);

}  // namespace gemmrepro
