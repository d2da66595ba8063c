#include "capture/journal/history.h"

#include <algorithm>
#include <tuple>

namespace gemmrepro {
namespace {

struct Moment {
  int64_t sequence;
  bool is_gemm;  // Any other call has the number of the GEMM that follows it.
  uint64_t record;
  const Repeat* repeat;

  auto rank() const { return std::tuple(sequence, is_gemm, record, repeat == nullptr); }
};

// A repeat that fails gets a record of its own, so this one succeeded, or has not returned.
void MakeRepeat(const Repeat& repeat, Observed& observed) {
  observed.sequence = repeat.sequence;
  observed.origin = repeat.origin;
  observed.status = observed.error_before = observed.error_after = 0;
  observed.in_flight = observed.synchronized = false;
  observed.repeats_last = true;
}

void MarkInFlight(const RepeatInFlight& call, std::vector<Event>& events) {
  const auto known = std::ranges::find_if(events, [&](const Event& event) {
    return event.call.entry == call.entry && event.observed.sequence == call.sequence;
  });
  const Observed unknown{.sequence = call.sequence, .thread = call.thread, .repeats_last = true};
  Event& event = known != events.end() && IsGemm(call.entry)
                     ? *known
                     : events.emplace_back(EventOfFunction(InfoOf(call.entry).symbol, unknown));
  event.observed.in_flight = true;
  event.observed.began_ms = call.began_ms;
}

}  // namespace

Event EventOfFunction(std::string_view function, Observed observed) {
  Event event{.observed = observed};
  event.call.entry = Entry::other;
  event.observed.function.Set(function);
  return event;
}

std::vector<Event> MergeRepeats(const std::map<uint64_t, Event>& records, const Repeats& repeats) {
  const std::vector<Repeat> all = repeats.All();
  std::vector<Moment> moments;
  for (const Repeat& repeat : all) {
    if (records.contains(repeat.record))
      moments.push_back({repeat.sequence, true, repeat.record, &repeat});
  }
  for (const auto& [record, event] : records)
    moments.push_back({event.observed.sequence, IsGemm(event.call.entry), record, nullptr});
  std::ranges::sort(moments, {}, &Moment::rank);

  std::vector<Event> events;
  events.reserve(moments.size());
  for (auto moment = moments.begin(); moment != moments.end(); ++moment) {
    const auto next = moment + 1;
    const bool is_superseded = next != moments.end() &&
                               (next->record == moment->record ||
                                (moment->repeat != nullptr && next->sequence == moment->sequence));
    if (is_superseded) continue;
    Event& event = events.emplace_back(records.at(moment->record));
    if (moment->repeat != nullptr) MakeRepeat(*moment->repeat, event.observed);
  }
  for (const RepeatInFlight& call : repeats.InFlight()) MarkInFlight(call, events);
  return events;
}

}  // namespace gemmrepro
