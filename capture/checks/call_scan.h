// The scan of one call under --nan, ready to be queued again for each repeat of that call.
#pragma once

#include <memory>

#include "capture/checks/nan_watch.h"
#include "capture/checks/scan_plans.h"

namespace gemmrepro {

struct CallScan {
  Queue queue;
  const CheckContext& context;  // With no kernels, the host scans its copy of the operands.
  std::shared_ptr<const ScanPlan> plan;
  std::shared_ptr<const Event> event;

  NanWatch::Ticket BeforeCall(NanWatch& watch, int64_t sequence, const Origin& origin) const;
  void AfterCall(NanWatch::Ticket ticket) const { Run(ticket, false); }

 private:
  void Run(NanWatch::Ticket ticket, bool before_call) const;
};

}  // namespace gemmrepro
