#include "core/case/sequence.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <set>
#include <utility>

#include "core/base/one_of.h"
#include "core/base/text.h"

namespace gemmrepro {
namespace {

// Follows a sequence, action by action, to see what it refers to.
class FlawFinder {
 public:
  explicit FlawFinder(size_t steps) : steps_(steps) {}

  bool is_capturing() const { return capture_.has_value(); }

  // Null if the action is sound here.
  const char* Take(const Action& action) {
    const uint32_t target = action.target;
    if (capture_ && IsOneOf(action.verb, Verb::kSync, Verb::kFree, Verb::kLaunch))
      return "cannot be captured";
    switch (action.verb) {
      case Verb::kCall:
        return target < steps_ && called_.insert(target).second
                   ? nullptr
                   : "makes a call that does not exist, or makes it again";
      case Verb::kMark:
        return marks_.emplace(target, capture_).second ? nullptr : "uses a mark's number again";
      case Verb::kWait:
        return marks_.contains(target) && marks_[target] == capture_
                   ? nullptr
                   : "waits for a mark that it cannot see";
      case Verb::kSync:
        return nullptr;
      case Verb::kFree:
        return target < steps_ ? nullptr : "frees a buffer of no call";
      case Verb::kBeginCapture:
        if (capture_ || !graphs_.insert(target).second) return "begins a capture that has begun";
        capture_ = target;
        return nullptr;
      case Verb::kEndCapture:
        return std::exchange(capture_, std::nullopt) == target ? nullptr : "ends no capture";
      case Verb::kLaunch:
        return graphs_.contains(target) ? nullptr : "launches no graph";
    }
    return "is of no known kind";
  }

 private:
  size_t steps_;
  std::optional<uint32_t> capture_;
  std::set<uint32_t> called_;
  std::set<uint32_t> graphs_;
  std::map<uint32_t, std::optional<uint32_t>> marks_;  // With the capture that each lies in.
};

// Which of two watched steps some point of a sequence comes after.
using Predecessors = std::bitset<2>;

// Follows a sequence to see whether one of two steps starts without waiting for the other.
class OrderFinder {
 public:
  OrderFinder(uint32_t first, uint32_t second) : watched_{first, second} {}

  bool has_found_race() const { return has_found_race_; }

  void Take(const Action& action) {
    Scope& scope = capture_ ? graphs_[*capture_] : eager_;
    Predecessors& stream = scope.streams[action.stream];
    switch (action.verb) {
      case Verb::kCall:
        for (size_t i = 0; i < watched_.size(); ++i) {
          if (watched_[i] == action.target) Start(scope, stream, Predecessors().set(i));
        }
        break;
      case Verb::kMark:
        marks_[action.target] = stream;
        break;
      case Verb::kWait:
        stream |= marks_[action.target];
        break;
      case Verb::kSync:
        scope.finished |= stream;
        break;
      case Verb::kFree:
        scope.finished |= scope.started;
        break;
      case Verb::kBeginCapture:
        capture_ = action.target;
        break;
      case Verb::kEndCapture:
        capture_.reset();
        break;
      case Verb::kLaunch:
        eager_.has_race |= graphs_[action.target].has_race;
        Start(eager_, stream, graphs_[action.target].started);
        break;
    }
    has_found_race_ = eager_.has_race;
  }

 private:
  // A graph, or all that runs outside one.
  struct Scope {
    std::map<uint32_t, Predecessors> streams;
    Predecessors started;
    Predecessors finished;
    bool has_race = false;
  };

  static void Start(Scope& scope, Predecessors& stream, Predecessors steps) {
    const Predecessors running = scope.started & ~(stream | scope.finished);
    scope.has_race |= (steps[0] && running[1]) || (steps[1] && running[0]);
    scope.started |= steps;
    stream |= steps;
  }

  std::array<uint32_t, 2> watched_;
  Scope eager_;
  std::map<uint32_t, Scope> graphs_;
  std::map<uint32_t, Predecessors> marks_;
  std::optional<uint32_t> capture_;
  bool has_found_race_ = false;
};

Sequence WithoutGraph(const Sequence& sequence, uint32_t graph) {
  const auto is = [graph](Verb verb) {
    return [=](const Action& x) { return x.verb == verb && x.target == graph; };
  };
  const auto begin = std::ranges::find_if(sequence, is(Verb::kBeginCapture));
  const auto end = std::ranges::find_if(sequence, is(Verb::kEndCapture));
  const auto last_launch = std::find_if(sequence.rbegin(), sequence.rend(), is(Verb::kLaunch));
  Sequence kept(sequence.begin(), begin);
  for (auto action = end + 1; action != sequence.end(); ++action) {
    if (!is(Verb::kLaunch)(*action)) kept.push_back(*action);
    if (action + 1 != last_launch.base() || last_launch == sequence.rend()) continue;
    for (Action inner : Sequence(begin + 1, end)) {
      if (inner.stream == begin->stream) inner.stream = action->stream;
      kept.push_back(inner);
    }
  }
  return kept;
}

}  // namespace

std::optional<std::string> FlawOf(const Sequence& sequence, size_t steps) {
  if (sequence.size() > kMaxActions) return Format("it has more than {} actions", kMaxActions);
  FlawFinder finder(steps);
  for (size_t i = 0; i < sequence.size(); ++i) {
    if (const char* flaw = finder.Take(sequence[i])) return Format("action {} {}", i + 1, flaw);
  }
  if (finder.is_capturing()) return "a capture never ends";
  if (StepsOf(sequence).empty()) return "it makes no call";
  return std::nullopt;
}

std::vector<uint32_t> StepsOf(const Sequence& sequence) {
  std::vector<uint32_t> steps;
  for (const Action& action : sequence) {
    if (action.verb == Verb::kCall) steps.push_back(action.target);
  }
  return steps;
}

bool MayRunTogether(const Sequence& sequence, uint32_t first, uint32_t second) {
  OrderFinder finder(first, second);
  for (const Action& action : sequence) finder.Take(action);
  return first != second && finder.has_found_race();
}

Sequence Without(const Sequence& sequence, size_t action) {
  const Action dropped = sequence[action];
  if (IsOneOf(dropped.verb, Verb::kBeginCapture, Verb::kEndCapture))
    return WithoutGraph(sequence, dropped.target);
  Sequence kept = sequence;
  kept.erase(kept.begin() + static_cast<ptrdiff_t>(action));
  std::erase_if(kept, [&](const Action& x) {
    return x.target == dropped.target && ((dropped.verb == Verb::kMark && x.verb == Verb::kWait) ||
                                          (dropped.verb == Verb::kCall && x.verb == Verb::kFree));
  });
  return kept;
}

}  // namespace gemmrepro
