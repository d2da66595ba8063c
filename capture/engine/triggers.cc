// When a call that has returned gets a bundle, and what goes into it.
#include <algorithm>
#include <utility>

#include "capture/bundling/suspects.h"
#include "capture/checks/refusal.h"
#include "capture/engine/engine.h"
#include "capture/engine/host_manners.h"
#include "capture/engine/thread_state.h"
#include "capture/probes/backtrace.h"
#include "core/call/placement.h"
#include "core/run/log_listener.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {
namespace {

// Programs call these to find out what exists, or to tidy up whatever does, and expect some to
// fail.
bool IsRoutineProbe(std::string_view function) {
  return function.ends_with("GetAttribute") || function.starts_with("cublasLtMatmulAlgo") ||
         Contains(function, "Destroy");
}

}  // namespace

// Puts before the call the last one that had its workspace on another stream. A timeline knows
// whether the two were ordered, and gives a race a bundle of its own.
void Engine::AddWorkspaceRival(Incident& incident) const {
  if (reporter_.timeline().Snapshot()->is_whole()) return;
  const Event subject = incident.events.back();
  const uint64_t workspace = subject.call.pointers[Role::workspace].address;
  const std::vector<Event> events = reporter_.journal().Events();
  const auto rival = std::find_if(events.rbegin(), events.rend(), [&](const Event& other) {
    return other.call.pointers[Role::workspace].address == workspace &&
           other.observed.stream != subject.observed.stream;
  });
  if (workspace == 0 || rival == events.rend()) return;
  incident.events = {*rival, subject};
  incident.subject = 1;
}

bool Engine::ShowsMistake(const Event& event) {
  return event.observed.alpha_meant_type >= 0 || OverwrittenFactor(event.call).has_value();
}

void Engine::ExplainFailure(const Invocation& invocation, Incident& incident) const {
  const Event& event = incident.events.back();
  const bool is_refusal =
      event.observed.algorithms_found == 0 || status::IsRefusal(event.observed.status);
  if (!is_refusal || !IsLt(event.call.entry) || !HasShape(event.call.entry) ||
      event.call.null_handle)
    return;
  if (!MayUseLog()) return;
  RefusalCause cause =
      ExplainRefusal(invocation.cublas, invocation.arguments.As<Handle>(Arg::kHandle), event.call);
  incident.logged_reason = std::move(cause.logged_reason);
  incident.algorithm_fit = static_cast<unsigned>(cause.algorithm_fit);
}

void Engine::FireTriggers(const Invocation& invocation, const Event& event, const Options& options,
                          bool chosen, const Watch* watch, std::unique_ptr<Incident> wrong) {
  using namespace field::Trigger;
  const Observed& observed = event.observed;
  const auto complete = [&](Incident& incident) {
    incident.backtrace = reporter_.frames().Of(ReturnAddressesHere());
    if (watch != nullptr) watch->Attach(incident);
  };
  if (const int error = StickyErrorOf(event); error != 0) {
    // The heuristic answers even on a dead context. The fault is reported at the GEMM that follows,
    // which is the call that the user sees fail.
    if (!IsGemm(event.call.entry) && observed.status == status::kSuccess) return;
    if (!reporter_.IsFirstToSeeFault(observed.device)) return;
    return reporter_.ReportFault(observed.device, error, options, [&](Incident& incident) {
      if (observed.synchronized && observed.error_before == 0) {
        incident = {.trigger = incident.trigger, .events = {event}, .cuda_error = error};
        NoteEarlierFree(reporter_.timeline().Snapshot()->Frees(), incident.events.back());
      }
      const Observed& subject = incident.events[incident.subject].observed;
      if (subject.sequence == observed.sequence && subject.caller == observed.caller)
        complete(incident);
    });
  }
  Incident incident = wrong ? std::move(*wrong) : Incident{};
  if (ShowsMistake(event)) incident.trigger = TRIGGER_MISTAKE;
  if (observed.status != status::kSuccess) incident.trigger = TRIGGER_STATUS;
  if (observed.algorithms_found == 0) incident.trigger = TRIGGER_NO_ALGORITHM;
  if (incident.trigger == TRIGGER_NONE) {
    if (chosen && options.selects_calls()) selected_.Add(event, options, complete);
    return;
  }
  const uint64_t signature = SignatureOf(incident.trigger, SignatureOf(event),
                                         observed.status + GuardingDetailOf(incident));
  if (!reporter_.CountFailure(signature, incident.trigger)) return;
  incident.events = {event};
  if (FirstOutOfBounds(event.call))
    NoteEarlierFree(reporter_.timeline().Snapshot()->Frees(), incident.events.back());
  ExplainFailure(invocation, incident);
  if (incident.trigger == TRIGGER_WRONG_RESULT) AddWorkspaceRival(incident);
  complete(incident);
  reporter_.Report(std::move(incident), options);
}

void Engine::RecordOtherFailure(const Invocation& invocation, std::string_view function,
                                int status) {
  if (finished_) return;
  if (IsRoutineProbe(function)) {
    reporter_.journal().counters().Add(Counter::kDeclinedProbes);
    return;
  }
  RecordAfterwards(invocation, status, nullptr, function);
}

[[gnu::cold, gnu::noinline]] void Engine::RecordAfterwards(const Invocation& invocation, int status,
                                                           const GemmScope* begun,
                                                           std::string_view function) {
  Guarded([&] {
    ThreadState& thread = ThisThread();
    const ContextState context = Observe(invocation, thread, begun);
    Observed& observed = thread.event.observed;
    observed.function.Set(function);
    observed.status = status;
    // The context was not looked at before the call.
    observed.error_after = std::exchange(observed.error_before, 0);
    Conclude(invocation, thread, context);
    Journal& journal = reporter_.journal();
    journal.End(journal.Begin(thread.event), observed);
    FireTriggers(invocation, thread.event, CurrentOptions(), false, nullptr, nullptr);
  });
}

}  // namespace gemmrepro
