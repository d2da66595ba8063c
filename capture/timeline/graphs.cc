#include "capture/timeline/graphs.h"

#include <algorithm>

#include "capture/journal/squeezed_event.h"
#include "core/call/placement.h"

namespace gemmrepro {
namespace {

// At about half a kilobyte each. Past these, a graph counts as one that may hold more.
constexpr int64_t kMostGemms = 32'768;
constexpr size_t kMostGemmsOfGraph = 4096;

struct CountedGemm : CapturedGemm {
  std::shared_ptr<void> share;
};

// Adds the range to a set of disjoint ones.
void Cover(std::map<uint64_t, uint64_t>& starts_by_end, uint64_t start, uint64_t end) {
  auto touched = starts_by_end.lower_bound(start);
  while (touched != starts_by_end.end() && touched->second <= end) {
    start = std::min(start, touched->second);
    end = std::max(end, touched->first);
    touched = starts_by_end.erase(touched);
  }
  starts_by_end[end] = start;
}

}  // namespace

Event CapturedGemm::Unpacked() const { return Unsqueeze(squeezed).value_or(WaitingCall()).event; }

std::shared_ptr<Graph> Graphs::Enrol(Graph graph, bool is_executable) {
  graph.number = ++count_;
  constexpr uint32_t kSweepPeriod = 256;
  if (count_ % kSweepPeriod == 0)
    std::erase_if(living_, [](const auto& entry) { return entry.second.graph.expired(); });
  auto shared = std::make_shared<Graph>(std::move(graph));
  living_[count_] = {shared, is_executable};
  return shared;
}

std::shared_ptr<Graph> Graphs::Begin() { return Enrol({.is_open = true}, false); }

[[gnu::noinline]] void Graphs::AddGemm(Graph& graph, const Event& event, Writes writes) {
  if (gemm_counter_.use_count() > kMostGemms || graph.gemms.size() >= kMostGemmsOfGraph) {
    graph.may_hold_more = true;
    return;
  }
  const Call& call = event.call;
  for (const auto& role : kRoles) {
    const Pointer& pointer = call.pointers[role.key];
    const HeldBuffer buffer{pointer.address, ExtentOf(call, role.key).high,
                            static_cast<uint32_t>(graph.gemms.size()), role.key};
    const auto holds_it = [&](const FreedRange& x) { return x.Overlaps(buffer.address, 1); };
    const auto is_it = [&](const HeldBuffer& x) {
      return x.address == buffer.address && x.bytes >= buffer.bytes;
    };
    const bool is_used = role.key == Role::workspace
                             ? writes.workspace != 0
                             : !IsOneOf(UseOf(call, role.key), Use::kUnused, Use::kHost);
    if (!is_used || pointer.available <= 0 || IsOutOfBounds(call, role.key) ||
        std::ranges::any_of(graph.own_allocations, holds_it) ||
        std::ranges::any_of(graph.buffers, is_it))
      continue;
    graph.buffers.push_back(buffer);
    Cover(held_, buffer.address, buffer.address + buffer.bytes);
  }
  graph.gemms.push_back(std::make_shared<CountedGemm>(
      CountedGemm{{Squeeze(event), event.observed.sequence, writes}, gemm_counter_}));
}

const std::shared_ptr<Graph>& Graphs::Of(uint64_t handle) {
  std::shared_ptr<Graph>& graph = by_handle_[handle];
  if (!graph) graph = Enrol({.may_hold_more = true}, false);
  return graph;
}

void Graphs::Copy(uint64_t to, uint64_t from, bool is_executable) {
  Name(to, Enrol(*Of(from), is_executable));
}

void Graphs::AddChild(uint64_t parent, uint64_t child) {
  const Graph added = *Of(child);
  Graph& graph = *Of(parent);
  const auto moved = [&](HeldBuffer buffer) {
    buffer.gemm += graph.gemms.size();
    return buffer;
  };
  if (graph.gemms.size() + added.gemms.size() > kMostGemmsOfGraph || added.was_edited) {
    graph.may_hold_more = true;
    return;
  }
  for (const HeldBuffer& buffer : added.buffers) graph.buffers.push_back(moved(buffer));
  for (const Graph::Suspect& x : added.freed) graph.freed.push_back({moved(x.buffer), x.freed_at});
  graph.gemms.insert(graph.gemms.end(), added.gemms.begin(), added.gemms.end());
  graph.may_hold_more |= added.may_hold_more;
  graph.orders_unseen |= added.orders_unseen;
}

void Graphs::Forget(uint64_t handle) {
  by_handle_.erase(handle);
  if (gemm_counter_.use_count() == 1) held_.clear();
}

void Graphs::NoteEdit() {
  for (const auto& [number, living] : living_) {
    if (const std::shared_ptr<Graph> graph = living.graph.lock(); graph && !living.is_executable)
      graph->was_edited = true;
  }
}

bool Graphs::MayBeHeld(const FreedRange& range) {
  const auto next = held_.upper_bound(range.start);
  return next != held_.end() && next->second < range.start + range.bytes;
}

void Graphs::NoteFree(const FreedRange& range) {
  if (!MayBeHeld(range)) return;
  for (const auto& [number, living] : living_) {
    const std::shared_ptr<Graph> graph = living.graph.lock();
    if (!graph) continue;
    for (const HeldBuffer& buffer : graph->buffers) {
      if (!range.Overlaps(buffer.address, buffer.bytes)) continue;
      std::erase_if(graph->freed,
                    [&](const Graph::Suspect& x) { return x.buffer.address == buffer.address; });
      graph->freed.push_back({buffer, range.origin});
    }
  }
}

std::shared_ptr<Graph> Graphs::WithNumber(uint32_t number) const {
  const auto found = living_.find(number);
  return found != living_.end() ? found->second.graph.lock() : nullptr;
}

}  // namespace gemmrepro
