#include "capture/engine/hazards.h"

#include <algorithm>

#include "capture/engine/thread_state.h"
#include "capture/probes/driver_news.h"
#include "core/call/placement.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {

bool Hazards::HookNewLibraries() {
  const auto hook = driver_news.hook_new_libraries.load();
  const bool had_missed_some = hook != nullptr && hook();
  if (had_missed_some) reporter_.timeline().PresumeAllDone();
  return had_missed_some;
}

std::optional<Racer> Hazards::RacerOf(const Writer& writer,
                                      const std::vector<Event>& history) const {
  const uint32_t graph = writer.launched_graph != 0 ? writer.launched_graph : writer.captured_into;
  const std::vector<Event> in_graph = reporter_.timeline().GemmsOfGraph(graph);
  const std::vector<Event>& events = graph != 0 ? in_graph : history;
  const auto found = std::ranges::find_if(events, [&](const Event& event) {
    return IsGemm(event.call.entry) && event.observed.sequence == writer.sequence;
  });
  if (found == events.end()) return std::nullopt;
  return Racer{*found, writer.launched_graph};
}

[[gnu::cold, gnu::noinline]] void Hazards::ReportRace(const Race& race) {
  // To read the journal takes a millisecond, and a program may race at every call. After the first
  // few, races get this share of its time, and the rest are passed over.
  constexpr int64_t kAlwaysRead = 32;
  constexpr double kShareOfTime = 0.005;
  const double start = Now();
  std::unique_lock lock(mutex_);
  if (++races_ > kAlwaysRead && seconds_on_races_ > kShareOfTime * (start - start_)) return;
  lock.unlock();
  if (HookNewLibraries()) return;

  const std::vector<Event> history = reporter_.journal().Events();
  const std::optional<Racer> first = RacerOf(race.first, history);
  const std::optional<Racer> second = RacerOf(race.second, history);
  if (first && second) {
    Incident incident{.trigger = field::Trigger::TRIGGER_RACE};
    DescribeRace(*first, *second, race.role, history, *reporter_.timeline().Snapshot(), incident);
    if (reporter_.CountFailure(SignatureOf(incident), incident.trigger))
      reporter_.Report(std::move(incident), CurrentOptions());
  }
  lock.lock();
  seconds_on_races_ += Now() - start;
}

std::unique_ptr<Event> Hazards::FindStaleGemm(const Driver& cuda, GraphLaunch& launch) {
  for (auto& [suspect, event] : launch.suspects) {
    const Role role = suspect.buffer.role;
    Bounds().Probe(cuda, event.call.pointers[role] = {suspect.buffer.address},
                   suspect.buffer.bytes);
    if (!IsOutOfBounds(event.call, role)) {
      reporter_.timeline().NoteMappedAgain(*launch.graph, suspect.buffer);
      continue;
    }
    if (event.call.pointers[Role::c].address == event.call.pointers[Role::d].address &&
        IsOneOf(role, Role::c, Role::d))
      event.call.pointers[Role::c] = event.call.pointers[Role::d] = event.call.pointers[role];
    event.observed.freed_role = static_cast<int>(*FirstOutOfBounds(event.call));
    event.observed.freed_at = suspect.freed_at;
    event.observed.freed_after_capture = true;
    Journal& journal = reporter_.journal();
    journal.End(journal.Begin(event));
    return std::make_unique<Event>(std::move(event));
  }
  return nullptr;
}

void Hazards::AwaitEndOf(const Launched& launched, Event stale_gemm) {
  constexpr size_t kMostAwaited = 64;
  const std::lock_guard lock(mutex_);
  if (stale_gemms_.size() < kMostAwaited)
    stale_gemms_.emplace_back(launched, std::move(stale_gemm));
  has_stale_gemms_ = true;
}

void Hazards::ReportStaleGemms(bool even_if_running) {
  if (!has_stale_gemms_.load(std::memory_order_relaxed)) return;
  std::vector<Event> due;
  std::unique_lock lock(mutex_);
  std::erase_if(stale_gemms_, [&](const std::pair<Launched, Event>& stale) {
    const bool is_due = even_if_running || reporter_.timeline().HasFinished(stale.first);
    if (is_due) due.push_back(stale.second);
    return is_due;
  });
  has_stale_gemms_ = !stale_gemms_.empty();
  lock.unlock();
  if (reporter_.journal().status().reported_fault != 0) return;
  for (Event& event : due) {
    Incident incident{.trigger = field::Trigger::TRIGGER_MISTAKE, .events = {std::move(event)}};
    AddSequenceOfStaleGraph(incident);
    if (reporter_.CountFailure(SignatureOf(incident), incident.trigger))
      reporter_.Report(std::move(incident), CurrentOptions());
  }
}

}  // namespace gemmrepro
