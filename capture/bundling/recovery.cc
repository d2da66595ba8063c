#include "capture/bundling/recovery.h"

#include <algorithm>

#include "proto/bundle_fields.h"

namespace gemmrepro {

Incident HistoryOf(const Journal& journal) {
  const int rank = journal.owner().rank;
  return {.events = journal.Events(),
          .environment = journal.Environment(),
          .rank = rank >= 0 ? std::optional(rank) : std::nullopt,
          .calls = journal.calls()};
}

std::optional<Incident> IncidentOf(const Journal& journal, const Death& death) {
  Incident incident = HistoryOf(journal);
  const bool in_flight = std::ranges::any_of(
      incident.events, [](const Event& event) { return event.observed.in_flight; });
  if (incident.events.empty() || journal.settled()) return std::nullopt;
  if (!in_flight && (death.command_succeeded || journal.fault_reported())) return std::nullopt;
  // A program that aborts on a failed call gets the bundle of that call, and not one of its death.
  if (!in_flight && incident.events.back().observed.status != status::kSuccess) {
    const Observed& last = incident.events.back().observed;
    if (last.error_before == 0 && last.error_after == 0) {
      incident.events.erase(incident.events.begin(), incident.events.end() - 1);
      incident.trigger = field::Trigger::TRIGGER_STATUS;
    }
  }
  for (const Event& event : incident.events)
    incident.cuda_error =
        std::max({incident.cuda_error, event.observed.error_before, event.observed.error_after});
  if (incident.trigger == 0) {
    incident.trigger = incident.cuda_error != 0 ? field::Trigger::TRIGGER_DEVICE_FAULT
                       : death.hung             ? field::Trigger::TRIGGER_HANG
                                                : field::Trigger::TRIGGER_PROCESS_DEATH;
  }
  incident.signal = death.signal;
  incident.exit_code = death.exit_code;
  KeepSuspects(journal, incident);
  if (const std::optional<Frame> caller =
          journal.Caller(incident.events[incident.subject].observed.caller))
    incident.backtrace = {*caller};
  return incident;
}

void NoteCalls(const Journal& journal, const RunFolder& run) {
  run.AddFact("calls", "gemm", journal.calls());
  for (size_t i = 0; i < kEntries.size(); ++i) {
    const int64_t count = journal.uncaptured(static_cast<Entry>(i));
    if (count > 0) run.AddFact("uncaptured", kEntries[i].symbol, count);
  }
}

}  // namespace gemmrepro
