#include "capture/checks/call_scan.h"

namespace gemmrepro {

NanWatch::Ticket CallScan::BeforeCall(NanWatch& watch, int64_t sequence,
                                      const Origin& origin) const {
  const NanWatch::Ticket ticket =
      watch.Enrol(queue.cuda, {event, sequence, origin}, kernels != nullptr);
  Run(ticket, true);
  return ticket;
}

void CallScan::Run(NanWatch::Ticket ticket, bool before_call) const {
  for (const PlannedScan& planned : *plan) {
    if (before_call && !planned.also_before_call) continue;
    ScanJob job = planned.job;
    job.flags = ticket.flags;
    job.alarm = ticket.alarm;
    job.before_call = before_call;
    if (kernels != nullptr)
      kernels->Launch(queue, job, 0, job.size(), 0);
    else
      MakeHostExecutor()->RunAll(job);
  }
}

}  // namespace gemmrepro
