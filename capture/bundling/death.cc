#include "capture/bundling/death.h"

#include <algorithm>
#include <csignal>

#include "capture/bundling/suspects.h"
#include "capture/journal/history.h"
#include "core/base/one_of.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {
namespace {

using namespace field::Trigger;

bool WasRefused(const Event& event) {
  const Observed& observed = event.observed;
  return !observed.in_flight && StickyErrorOf(event) == 0 &&
         (observed.status != status::kSuccess || observed.algorithms_found == 0);
}

Incident HistoryOf(const Journal& journal) {
  Incident incident{.events = journal.Events(),
                    .environment = journal.Environment(),
                    .rank = journal.owner().known_rank(),
                    .calls = journal.calls()};
  incident.cuda_error = journal.timeline().fault.error;
  for (const Event& event : incident.events)
    incident.cuda_error = std::max(incident.cuda_error, StickyErrorOf(event));
  return incident;
}

// A sticky error is the real news, whatever else happened.
Incident Completed(const Journal& journal, Incident incident, unsigned trigger,
                   std::string_view dumped_kernel = "") {
  incident.trigger = incident.cuda_error != 0 ? TRIGGER_DEVICE_FAULT : trigger;
  if (GravityOf(incident.trigger) == Gravity::kFatal) {
    const auto log = std::make_unique<TimelineLog>(journal.timeline());
    if (!dumped_kernel.empty()) ReopenLaunchOf(dumped_kernel, journal.names(), *log);
    KeepSuspects(journal, *log, {.kernel = dumped_kernel}, incident);
  }
  LookUpNames(journal.names(), incident);
  if (const std::optional<Frame> caller =
          journal.Caller(incident.events[incident.subject].observed.caller))
    incident.backtrace = {*caller};
  return incident;
}

Incident LastRefusalOf(const Journal& journal, Incident history) {
  history.events.erase(history.events.begin(), history.events.end() - 1);
  history.cuda_error = 0;
  const bool found_none = history.events[0].observed.algorithms_found == 0;
  return Completed(journal, std::move(history), found_none ? TRIGGER_NO_ALGORITHM : TRIGGER_STATUS);
}

bool DiedViolently(const JournalStatus& status, const Death& death) {
  if (status.ending == Ending::kInCrashHandler) return status.exit_code != 0;
  if (status.ending == Ending::kInEitherHandler)
    return status.exit_code != 0 && !death.told_to_stop;
  if (status.ending != Ending::kNone) return false;
  if (death.signal != 0) return IsViolent(death.signal);
  // One that exits with no word to the library has become another program.
  return !death.is_own && !death.told_to_stop;
}

// A signal finds a busy program inside cuBLAS much of the time. That says nothing if the call has
// only just begun, and has returned before.
bool MayBeStuck(const Event& event, const std::vector<Event>& events, int64_t died_ms) {
  constexpr int64_t kLongCallMs = 1000;
  if (!event.observed.in_flight) return false;
  if (Plus(died_ms, -Saturate(event.observed.began_ms)) >= kLongCallMs) return true;
  return !event.observed.repeats_last && std::ranges::none_of(events, [&](const Event& other) {
    return !other.observed.in_flight && SignatureOf(other) == SignatureOf(event);
  });
}

}  // namespace

bool IsViolent(int signal) {
  return IsOneOf(signal, SIGKILL, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS);
}

bool AsksToStop(int signal) { return IsOneOf(signal, SIGINT, SIGTERM, SIGHUP, SIGQUIT); }

bool EndedBadly(const JournalStatus& status, const Death& death) {
  if (status.ending == Ending::kNone) return DiedViolently(status, death);
  return status.exit_code != 0;
}

bool HasCallInFlight(const std::vector<Event>& events) {
  return std::ranges::any_of(events, [](const Event& event) { return event.observed.in_flight; });
}

Event EventOfFaultWithoutCalls(const TimelineLog& log, int cuda_error) {
  const bool was_noticed = log.fault.error != 0;
  return EventOfFunction(
      was_noticed ? log.fault.noticed_by.view() : "cuLaunchKernel",
      {.error_before = cuda_error, .device = was_noticed ? log.fault.device : -1});
}

std::optional<Incident> IncidentOf(const Journal& journal, const Death& death) {
  const JournalStatus& status = journal.status();
  Incident history = HistoryOf(journal);
  // The driver ends the process at the fault, before any call can see it.
  if (history.cuda_error == 0 && death.dumped_error != 0) {
    const bool has_asserted = journal.failed_assert().is_known != 0;
    history.cuda_error = has_asserted ? cuda_error::kAssert : death.dumped_error;
  }
  std::vector<Event>& events = history.events;
  if (events.empty() && history.cuda_error == 0) return std::nullopt;
  if (events.empty()) events = {EventOfFaultWithoutCalls(journal.timeline(), history.cuda_error)};
  const bool exited = status.ending != Ending::kNone;
  history.signal = exited ? 0 : death.signal;
  history.exit_code = exited ? std::optional<int>(status.exit_code) : death.exit_code;

  const bool violent = DiedViolently(status, death);
  const auto is_to_blame = [&](const Event& event) {
    return violent ? event.observed.in_flight : MayBeStuck(event, events, status.heartbeat_ms);
  };
  const bool inside = status.ending != Ending::kInOrder && std::ranges::any_of(events, is_to_blame);
  const bool fault_is_news = history.cuda_error != 0 && status.reported_fault == 0;
  if (inside || fault_is_news)
    return Completed(journal, std::move(history), TRIGGER_PROCESS_DEATH, death.dumped_kernel);
  // A program that aborts or exits on a failed call gets the bundle of that call, not of its death.
  const bool obeyed = status.ending == Ending::kInHandler ||
                      (death.told_to_stop && status.exit_code > kShellOffsetOfSignals);
  const bool gave_up = exited ? status.exit_code != 0 && !obeyed : death.signal == SIGABRT;
  if (gave_up && WasRefused(events.back())) return LastRefusalOf(journal, std::move(history));
  if (!violent || death.command_succeeded || status.reported_fault != 0) return std::nullopt;
  return Completed(journal, std::move(history), TRIGGER_PROCESS_DEATH);
}

std::optional<Incident> IncidentOfHang(const Journal& journal) {
  Incident history = HistoryOf(journal);
  if (history.events.empty()) return std::nullopt;
  return Completed(journal, std::move(history), TRIGGER_HANG);
}

}  // namespace gemmrepro
