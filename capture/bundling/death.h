// Whether the end of a process deserves a bundle, and what goes into it.
#pragma once

#include <optional>

#include "capture/bundling/incident.h"
#include "capture/journal/journal.h"

namespace gemmrepro {

// A shell, and many a handler, exits with this plus the number of a signal.
inline constexpr int kShellOffsetOfSignals = 128;

// What is known from outside of how a process ended. By default, nothing.
struct Death {
  int signal = 0;
  std::optional<int> exit_code;
  // Those two are the process's own, and not only those of the command that it was part of.
  bool is_own = false;
  // The command as a whole succeeded, so only a death inside cuBLAS is worth a bundle.
  bool command_succeeded = false;
  // The job was sent a signal such as SIGTERM, which explains an end that nothing else does.
  bool told_to_stop = false;
  bool was_reported_as_hang = false;
  // Of the fault at which the driver ended it, under --culprit.
  int dumped_error = 0;
  std::string dumped_kernel;
};

// SIGKILL and those of a crash. That any other ends a process is no failure.
bool IsViolent(int signal);
// Those by which people and launchers end a job.
bool AsksToStop(int signal);
// Whether the process failed: it crashed, was killed, or exited with a status other than 0.
bool EndedBadly(const JournalStatus& status, const Death& death);

// The bundle of its death, or of the refusal that it gave up on. Nothing if it was healthy.
std::optional<Incident> IncidentOf(const Journal& journal, const Death& death);
// For a process that lives on, and is stuck. Nothing if it has made no call.
std::optional<Incident> IncidentOfHang(const Journal& journal);
// What stands for the calls of a process that faulted before it made any.
Event EventOfFaultWithoutCalls(const TimelineLog& log, int cuda_error);
bool HasCallInFlight(const std::vector<Event>& events);

}  // namespace gemmrepro
