#include "capture/bundling/sequences.h"

#include <algorithm>
#include <map>
#include <set>

namespace gemmrepro {
namespace {

// Each call of a sequence needs GPU memory of its own in a replay.
constexpr size_t kMostCalls = 16;
constexpr size_t kMostWaits = 100;
constexpr uint32_t kFirstStream = 1;
constexpr uint32_t kSecondStream = 2;

// Turns the activities from one GEMM's first launch to another's into actions.
class StretchReader {
 public:
  StretchReader(const std::vector<Event>& history, Incident& incident)
      : history_(history), incident_(incident) {}

  // False if the log no longer reaches back that far, or too much lies in between.
  bool Read(const TimelineLog& log, const Event& first, const Event& second) {
    const std::vector<Activity> all = log.Activities();
    const auto launch_of = [&](const Event& event) {
      return std::ranges::find_if(all, [&](const Activity& x) {
        return x.by == Issuer::kGemm && x.detail == static_cast<uint32_t>(event.observed.sequence);
      });
    };
    const auto begin = launch_of(first);
    const auto end = launch_of(second);
    if (begin >= end || end == all.end()) return false;
    AddCall(*begin, first);
    std::for_each(begin, end, [&](const Activity& activity) { Take(activity); });
    AddCall(*end, second);
    return incident_.sequence.size() <= kMostCalls + kMostWaits;
  }

 private:
  void Add(Verb verb, const Activity& activity, size_t target) {
    const uint32_t stream = streams_.emplace(activity.stream, streams_.size() + 1).first->second;
    incident_.sequence.push_back({verb, stream, static_cast<uint32_t>(target)});
  }

  void AddCall(const Activity& launch, const Event& event) {
    called_.insert(launch.detail);
    Add(Verb::kCall, launch, incident_.events.size());
    incident_.events.push_back(event);
  }

  void Take(const Activity& activity) {
    using enum Activity::Kind;
    if (activity.kind == kMark)
      Add(Verb::kMark, activity, marks_.emplace(activity.order, marks_.size() + 1).first->second);
    const auto mark = marks_.find(activity.order - activity.detail);
    if (activity.kind == kWait && mark != marks_.end()) Add(Verb::kWait, activity, mark->second);
    if (activity.kind == kSync) Add(Verb::kSync, activity, 0);
    if (activity.by != Issuer::kGemm || called_.contains(activity.detail) ||
        called_.size() + 1 >= kMostCalls)
      return;
    const auto event = std::ranges::find_if(history_, [&](const Event& x) {
      return IsGemm(x.call.entry) && static_cast<uint32_t>(x.observed.sequence) == activity.detail;
    });
    if (event != history_.end()) AddCall(activity, *event);
  }

  const std::vector<Event>& history_;
  Incident& incident_;
  std::map<StreamSlot, uint32_t> streams_;
  std::map<Order, uint32_t> marks_;
  std::set<uint32_t> called_;
};

// The two calls and nothing else.
Sequence SequenceOfPair(const Racer& first, const Racer& second) {
  const Action first_call{Verb::kCall, kFirstStream, 0};
  const Action second_call{Verb::kCall, kSecondStream, 1};
  if (second.event.call.in_graph_capture && second.launched_graph == 0) {
    return {{Verb::kBeginCapture, kFirstStream, 1},
            first_call,
            second_call,
            {Verb::kEndCapture, kFirstStream, 1},
            {Verb::kLaunch, kFirstStream, 1}};
  }
  Sequence captures;
  Sequence runs;
  for (const auto& [racer, call] : {std::pair{&first, first_call}, {&second, second_call}}) {
    const uint32_t graph = call.stream;
    if (racer->launched_graph != 0) {
      captures.insert(captures.end(), {{Verb::kBeginCapture, call.stream, graph},
                                       call,
                                       {Verb::kEndCapture, call.stream, graph}});
    }
    runs.push_back(racer->launched_graph != 0 ? Action{Verb::kLaunch, call.stream, graph} : call);
  }
  captures.insert(captures.end(), runs.begin(), runs.end());
  return captures;
}

}  // namespace

void AddSequenceOfStaleGraph(Incident& incident) {
  const Observed& stale = incident.events[incident.subject].observed;
  if (stale.graph == 0 || stale.freed_role < 0 || !stale.freed_after_capture) return;
  // A stale call is journaled again at the launch, so its place among the events is not its place
  // in the graph.
  std::map<int64_t, uint32_t> calls = {{stale.sequence, incident.subject}};
  for (uint32_t i = 0; i < incident.events.size() && calls.size() < kMostCalls; ++i) {
    const Observed& other = incident.events[i].observed;
    if (other.graph == stale.graph && other.freed_role < 0) calls.emplace(other.sequence, i);
  }
  Sequence& sequence = incident.sequence;
  sequence = {{Verb::kBeginCapture, kFirstStream, stale.graph}};
  for (const auto& [number, event] : calls) sequence.push_back({Verb::kCall, kFirstStream, event});
  sequence.insert(sequence.end(), {{Verb::kEndCapture, kFirstStream, stale.graph},
                                   {Verb::kFree, 0, static_cast<uint32_t>(incident.subject),
                                    static_cast<Role>(stale.freed_role)},
                                   {Verb::kLaunch, kFirstStream, stale.graph}});
}

void DescribeRace(const Racer& first, const Racer& second, Role role,
                  const std::vector<Event>& history, const TimelineLog& log, Incident& incident) {
  incident.events.clear();
  const bool is_eager = !first.event.call.in_graph_capture && !second.event.call.in_graph_capture;
  if (!is_eager || !StretchReader(history, incident).Read(log, first.event, second.event)) {
    incident.events = {first.event, second.event};
    incident.sequence = SequenceOfPair(first, second);
  }
  incident.subject = incident.events.size() - 1;
  incident.rival = Rival{0, role};
}

}  // namespace gemmrepro
