#include "capture/bundling/suspects.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "capture/bundling/sequences.h"
#include "core/call/placement.h"
#include "proto/bundle_fields.h"
#include "proto/write/container.h"

namespace gemmrepro {
namespace {

// The launches that had not been seen to finish, by what they mean for the calls.
struct Running {
  std::map<uint32_t, Order> gemms;     // By the low bits of its number: its first such launch.
  std::map<uint32_t, int64_t> graphs;  // By its number: how many GEMMs it holds.
  bool has_unknown_graph = false;
};

Running RunningIn(const TimelineLog& log, int device) {
  Running running;
  for (const Activity& launch : UnfinishedLaunches(log, device)) {
    if (launch.by == Issuer::kGemm) running.gemms.emplace(launch.detail, launch.order);
    if (launch.kind != Activity::Kind::kGraph) continue;
    running.graphs[launch.detail] = launch.name_or_gemms;
    running.has_unknown_graph |= launch.name_or_gemms == Activity::kUnknownGemms;
  }
  return running;
}

void MarkFinished(const Running& running, Event& event) {
  Observed& observed = event.observed;
  if (!IsGemm(event.call.entry) || observed.in_flight || observed.status != status::kSuccess ||
      StickyErrorOf(event) != 0)
    return;
  observed.finished = event.call.in_graph_capture
                          ? !running.has_unknown_graph && !running.graphs.contains(observed.graph)
                          : !running.gemms.contains(observed.sequence);
}

void NoteLaterUnmap(const std::vector<FreedRange>& frees, Order launched, Event& event) {
  for (const FreedRange& freed : frees) {
    if (freed.is_unmap == 0 || freed.order < launched) continue;
    for (const auto& role : kRoles) {
      const bool is_used = !IsOneOf(UseOf(event.call, role.key), Use::kUnused, Use::kHost);
      if (event.observed.freed_role >= 0 || !is_used ||
          !freed.Overlaps(event.call.pointers[role.key].address,
                          ExtentOf(event.call, role.key).high))
        continue;
      event.observed.freed_role = static_cast<int>(role.key);
      event.observed.freed_at = freed.origin;
      event.observed.freed_after_call = true;
    }
  }
}

bool HoldsAllGemmsOfGraphs(const Running& running, const std::vector<Event>& events) {
  std::map<uint32_t, std::set<int64_t>> known;
  for (const Event& event : events) known[event.observed.graph].insert(event.observed.sequence);
  return std::ranges::all_of(running.graphs, [&](const auto& graph) {
    return std::ssize(known[graph.first]) >= graph.second;
  });
}

// Whether the older half of the calls has none that the newer half lacks. The program is then in a
// loop, and the calls before these are taken to be more of the same.
bool IsLoop(std::span<const Event> events) {
  const size_t half = events.size() / 2;
  std::set<uint64_t> newer;
  for (const Event& event : events.subspan(half)) newer.insert(SignatureOf(event.call));
  return std::ranges::all_of(events.first(half), [&](const Event& event) {
    return newer.contains(SignatureOf(event.call));
  });
}

// `running` is null where launches tell nothing.
Gaps GapsOf(const Journal& journal, const std::vector<Event>& events, const Running* running) {
  const std::span recent = std::span(events).last(std::min(events.size(), Journal::kSlots));
  Gaps gaps{.calls_in_graphs = journal.calls_in_graphs()};
  // What came before a call that was seen to finish is no suspect.
  const Observed& oldest = recent.front().observed;
  bool earlier_ones_finished = oldest.synchronized && oldest.error_after == 0;
  if (running != nullptr) {
    const auto is_listed = [&](const auto& gemm) {
      return std::ranges::any_of(recent, [&](const Event& event) {
        return !event.call.in_graph_capture &&
               static_cast<uint32_t>(event.observed.sequence) <= gemm.first;
      });
    };
    earlier_ones_finished |= running->gemms.empty() || is_listed(*running->gemms.begin());
    gaps.graphs_accounted_for =
        !running->has_unknown_graph && HoldsAllGemmsOfGraphs(*running, events);
  }
  const bool others_are_lost = journal.has_overwritten_calls() && !IsLoop(recent);
  gaps.calls_dropped = journal.has_overwritten_arrays()
                           ? !(oldest.synchronized && oldest.error_after == 0)
                           : others_are_lost && !earlier_ones_finished;
  return gaps;
}

// It was refused on a healthy context, so it ran nothing, and has a bundle of its own.
bool WasOnlyRefused(const Event& event) {
  return status::IsRefusal(event.observed.status) && !event.observed.in_flight &&
         StickyErrorOf(event) == 0;
}

void KeepLastOfEach(Incident& incident) {
  if (!std::ranges::all_of(incident.events, WasOnlyRefused))
    std::erase_if(incident.events, WasOnlyRefused);
  std::vector<Event> kept;
  std::set<uint64_t> seen;
  std::set<int64_t> stale;
  std::ranges::reverse(incident.events);
  for (Event& event : incident.events) {
    const Observed& observed = event.observed;
    const bool flagged = observed.in_flight || FirstOutOfBounds(event.call);
    const bool cleared = !IsGemm(event.call.entry) || observed.finished ||
                         (observed.synchronized && observed.error_after == 0);
    const bool wanted = kept.empty() || flagged || !cleared;
    // A call on a dead context does not stand for the same call on a live one.
    const uint64_t key = SignatureOf(event) + Mix(observed.stream + observed.handle_misuse) +
                         observed.error_before + (observed.in_flight ? Mix(observed.thread) : 0) +
                         Mix(Mix(observed.freed_role) + static_cast<int>(observed.finished));
    // A graph's call whose memory was freed is journaled again, and that record stands for both.
    if (observed.freed_after_capture) stale.insert(observed.sequence);
    const bool is_outdated = !observed.freed_after_capture && IsGemm(event.call.entry) &&
                             stale.contains(observed.sequence);
    if (wanted && !is_outdated && seen.insert(key).second) kept.push_back(std::move(event));
  }
  if (kept.size() > kMaxEvents) {
    kept.resize(kMaxEvents);
    incident.gaps->calls_dropped = true;
  }
  std::ranges::reverse(kept);
  incident.events = std::move(kept);
}

size_t ChooseSubject(const Incident& incident) {
  const std::vector<Event>& events = incident.events;
  const auto first_that = [&](const auto& holds) -> size_t {
    return std::ranges::find_if(events, holds) - events.begin();
  };
  size_t subject = first_that([&](const Event& event) {
    if (incident.cuda_error == 0) return event.observed.in_flight;
    return event.observed.error_before == 0 && FirstOutOfBounds(event.call).has_value();
  });
  if (subject == events.size())
    subject = first_that([](const Event& event) { return event.observed.freed_after_call; });
  if (subject == events.size() && incident.launches && incident.launches->exact) {
    const Activity& culprit = incident.launches->suspects.front().last;
    subject = first_that([&](const Event& event) {
      return culprit.by == Issuer::kGemm &&
             static_cast<uint32_t>(event.observed.sequence) == culprit.detail;
    });
  }
  return std::min(subject, events.size() - 1);
}

}  // namespace

void NoteEarlierFree(const std::vector<FreedRange>& frees, Event& event) {
  const std::optional<Role> role = FirstOutOfBounds(event.call);
  if (!role || event.observed.freed_role >= 0) return;
  const Pointer& pointer = event.call.pointers[*role];
  const auto freed = std::find_if(frees.rbegin(), frees.rend(), [&](const FreedRange& range) {
    return range.Overlaps(pointer.address, 1);
  });
  if (pointer.memory != Memory::kNotCuda || freed == frees.rend()) return;
  event.observed.freed_role = static_cast<int>(*role);
  event.observed.freed_at = freed->origin;
}

void KeepSuspects(const Journal& journal, const TimelineLog& log, const Fault& fault,
                  Incident& incident) {
  const bool is_fault = incident.cuda_error != 0;
  const bool launches_tell = is_fault && log.is_whole() && !HasLostLaunches(log, fault.device);
  const Running running = RunningIn(log, fault.device);
  const std::vector<FreedRange> frees = log.Frees();
  for (Event& event : incident.events) {
    if (launches_tell) MarkFinished(running, event);
    NoteEarlierFree(frees, event);
    if (const auto launch = running.gemms.find(event.observed.sequence);
        is_fault && launch != running.gemms.end() && IsGemm(event.call.entry))
      NoteLaterUnmap(frees, launch->second, event);
  }
  if (is_fault && log.last_order != 0) incident.launches = SuspectsOf(fault, journal, log);
  incident.gaps = GapsOf(journal, incident.events, launches_tell ? &running : nullptr);
  KeepLastOfEach(incident);
  incident.subject = ChooseSubject(incident);
  AddSequenceOfStaleGraph(incident);
}

}  // namespace gemmrepro
