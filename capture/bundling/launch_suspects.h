// Which launch faulted. CUDA does not say, so this lists those that had not been seen to finish,
// and ranks them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "capture/journal/journal.h"

namespace gemmrepro {

struct Fault {
  int device = -1;          // -1 where unknown.
  std::string_view kernel;  // From a core dump, or empty.
};

// The schema's Launch and Launches describe the fields.
struct LaunchSuspect {
  Activity last;  // Of the launches that it stands for.
  std::string kernel;
  int64_t times = 0;
  unsigned hint = 0;  // A field::Hint.
};

struct Launches {
  std::vector<LaunchSuspect> suspects;
  int64_t count = 0;
  bool incomplete = false;
  bool exact = false;
};

// Oldest first.
std::vector<Activity> UnfinishedLaunches(const TimelineLog& log, int device);
// Whether the log has overwritten any of those.
bool HasLostLaunches(const TimelineLog& log, int device);

// A core dump is better evidence than a wait. If the kernel that it names seems to have finished,
// this takes that back. The launch that faulted may then be any of that kernel's.
void ReopenLaunchOf(std::string_view kernel, const Names& names, TimelineLog& log);

// Launches of one kernel from one place count as one. The nearest to the GEMM come first.
Launches UnorderedLaunchesOf(const Company& company, const Journal& journal);

// `log` is that of the journal, or a copy of it that holds still.
Launches SuspectsOf(const Fault& fault, const Journal& journal, const TimelineLog& log);

}  // namespace gemmrepro
