#include "capture/journal/event.h"

#include "core/call/number.h"

namespace gemmrepro {

bool MakeSafe(CallRecord& call, Observed& observed) {
  for (bool* flag :
       {&observed.in_flight, &observed.synchronized, &observed.finished, &observed.freed_after_call,
        &observed.freed_after_capture, &observed.faulted_in_test, &observed.repeats_last,
        &call.in_graph_capture, &call.null_handle, &call.null_desc, &call.workspace_set,
        &call.workspace_dropped, &call.tf32_forced, &call.algorithm.present,
        &call.algorithm.has_bytes}) {
    *flag = Read<uint8_t>(flag) != 0;
  }
  if (observed.freed_role >= std::ssize(kRoles)) observed.freed_role = -1;
  return call.entry <= Entry::other && IsRecorded(call.entry);
}

}  // namespace gemmrepro
