// Turns the journal of a process that is gone, or stuck, into a bundle.
#pragma once

#include <optional>

#include "capture/bundling/run_folder.h"
#include "capture/journal/journal.h"

namespace gemmrepro {

// What is known of how the process ended.
struct Death {
  int signal = 0;
  std::optional<int> exit_code;
  bool hung = false;
  // The command as a whole succeeded, so only a call left in flight is worth a bundle.
  bool command_succeeded = false;
};

// The last calls and the process's facts, ready for a trigger.
Incident HistoryOf(const Journal& journal);

// Nothing where the journal holds no news.
std::optional<Incident> IncidentOf(const Journal& journal, const Death& death);
// Notes in the ledger how many calls the process made, and which could not be captured.
void NoteCalls(const Journal& journal, const RunFolder& run);

}  // namespace gemmrepro
