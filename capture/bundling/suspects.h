// Which of a process's calls may be to blame for a fault, a death or a hang.
#pragma once

#include "capture/bundling/incident.h"

namespace gemmrepro {

// Keeps, of the incident's calls, the last of each distinct one that may be to blame, and notes
// what the journal did not see. The subject is the first that is in flight or out of bounds, or the
// one whose kernel faulted, or else the last call. For a fault it also lists the launches.
// `log` is that of the journal, or a copy of it that holds still.
void KeepSuspects(const Journal& journal, const TimelineLog& log, const Fault& fault,
                  Incident& incident);

// Where an operand of the call is not CUDA's memory, notes the free that made it so, if any did.
void NoteEarlierFree(const std::vector<FreedRange>& frees, Event& event);

}  // namespace gemmrepro
