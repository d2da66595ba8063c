// The bundles of what the GPU's checks and scans report some time after their calls.
#include "capture/engine/engine.h"
#include "capture/engine/thread_state.h"
#include "capture/probes/backtrace.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {

void Engine::ReportLate(Incident incident, const Options& options, CurrentCall current) {
  if (!reporter_.CountFailure(SignatureOf(incident), incident.trigger)) return;
  Observed& observed = incident.events[0].observed;
  if (current.event != nullptr && observed.sequence == current.event->observed.sequence) {
    observed = current.event->observed;
    incident.backtrace = reporter_.frames().Of(ReturnAddressesHere());
    if (current.watch != nullptr) current.watch->Attach(incident);
  }
  if (incident.trigger == field::Trigger::TRIGGER_WRONG_RESULT) AddWorkspaceRival(incident);
  reporter_.Report(std::move(incident), options);
}

void Engine::ReportChecks(std::list<PendingCheck> checks, const Options& options,
                          CurrentCall current) {
  for (PendingCheck& check : checks) {
    // At the process's end, cuBLAS may have been torn down.
    const auto with_bench = [&](const std::function<void(TestBench&)>& work) {
      GemmScope* scope = GemmScope::OfThisThread();
      if (scope != nullptr && watchers_.resources.Current(check.context->cuda) == check.context)
        UseBench(*check.context, *check.cublas, options, *scope, work);
    };
    if (check.findings.worst_row != 0) {
      watchers_.budget.Spend(options.verify_budget, CoarseMilliseconds(),
                             LiveCheck::SecondsToJudge(check.event.call));
    }
    std::optional<Incident> incident = watchers_.verifier.Conclude(check, options, with_bench);
    if (!incident) continue;
    if (incident->trigger == field::Trigger::TRIGGER_RACE) {
      const std::lock_guard lock(mutex_);
      raced_calls_.insert(SignatureOf(check.event));
    }
    const Company company = reporter_.timeline().SoFar(*check.company);
    if (!company.launches.empty())
      incident->unordered = UnorderedLaunchesOf(company, reporter_.journal());
    incident->events = {std::move(check.event)};
    ReportLate(std::move(*incident), options, current);
  }
}

void Engine::CollectFindings(const Options& options, CurrentCall current, bool all_have_run) {
  NanWatch::News news = all_have_run || watchers_.nan.has_news()
                            ? watchers_.nan.Collect(all_have_run)
                            : NanWatch::News{};
  // A NaN says little of a call whose input has changed under it, so that is heard first.
  for (const Incident& incident : news.incidents) {
    if (!all_have_run) watchers_.pending.Await(incident.events[0].observed.sequence);
  }
  ReportChecks(watchers_.pending.TakeFinished(all_have_run || !news.incidents.empty()), options,
               current);
  for (Incident& incident : news.incidents) {
    std::unique_lock lock(mutex_);
    const bool has_raced = raced_calls_.contains(SignatureOf(incident.events[0]));
    lock.unlock();
    if (!has_raced) ReportLate(std::move(incident), options, current);
  }
  for (const auto& [signature, trigger] : news.recovered)
    reporter_.journal().tallies().CountRecovery(signature, trigger);
}

}  // namespace gemmrepro
