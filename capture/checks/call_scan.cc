#include "capture/checks/call_scan.h"

namespace gemmrepro {

NanWatch::Ticket CallScan::BeforeCall(NanWatch& watch, int64_t sequence,
                                      const Origin& origin) const {
  const NanWatch::Ticket ticket = event->call.in_graph_capture
                                      ? watch.EnrolCaptured(context, *event)
                                      : watch.Enrol(context, {event, sequence, origin});
  if (ticket.flags != nullptr) Run(ticket, true);
  return ticket;
}

void CallScan::Run(NanWatch::Ticket ticket, bool before_call) const {
  for (const PlannedScan& planned : *plan) {
    if (before_call && !planned.also_before_call) continue;
    ScanJob job = planned.job;
    job.flags = ticket.flags;
    job.alarm = ticket.alarm;
    job.before_call = before_call;
    if (context.kernels)
      context.kernels->Launch(queue, job, 0, job.size(), 0);
    else
      MakeHostExecutor()->RunAll(job);
  }
}

}  // namespace gemmrepro
