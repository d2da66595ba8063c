#include "replay/search/sequence_search.h"

#include <algorithm>
#include <map>

#include "proto/read/manifest.h"
#include "replay/search/experiment.h"

namespace gemmrepro {
namespace {

pb::Outcome TrySequence(Lab& lab, const Bundle& bundle, const Sequence& sequence) {
  const int subject = static_cast<int>(bundle.manifest().subject());
  Case all = bundle.calls();
  all.sequence = sequence;
  Specimen specimen = SpecimenOf(bundle, subject);
  specimen.operands.clear();
  pb::Outcome outcome = Experiment(lab, std::move(specimen)).Baseline(all, std::nullopt);
  if (!outcome.has_event_in_sequence()) outcome.set_event_in_sequence(subject);
  return outcome;
}

// To drop a wait may make two other calls race, and that would be another failure. A call whose
// memory was freed faults by itself too, but then nothing would show when that memory went.
bool IsTheSameStory(const pb::Manifest& manifest, const Sequence& sequence) {
  if (FlawOf(sequence, manifest.events_size()) ||
      std::ranges::count(StepsOf(sequence), manifest.subject()) == 0)
    return false;
  const auto has = [&](Verb verb) { return std::ranges::count(sequence, verb, &Action::verb) > 0; };
  if (manifest.events(static_cast<int>(manifest.subject())).observed().freed().after_capture() &&
      !(has(Verb::kFree) && has(Verb::kLaunch)))
    return false;
  return !manifest.has_rival() ||
         MayRunTogether(sequence, manifest.rival().event(), manifest.subject());
}

pb::Manifest WithOnly(const pb::Manifest& whole, Sequence sequence) {
  pb::Manifest small = whole;
  small.set_writer(GEMMREPRO_VERSION);
  small.set_source(pb::SOURCE_MINIMIZED);
  small.clear_events();
  small.clear_operands();
  small.clear_findings();
  small.clear_launches();
  std::map<uint32_t, uint32_t> places;
  for (const uint32_t step : StepsOf(sequence)) {
    places[step] = small.events_size();
    *small.add_events() = whole.events(static_cast<int>(step));
  }
  std::erase_if(sequence, [&](const Action& x) {
    return x.verb == Verb::kFree && !places.contains(x.target);
  });
  for (Action& action : sequence) {
    if (IsOneOf(action.verb, Verb::kCall, Verb::kFree)) action.target = places[action.target];
  }
  small.set_subject(places[whole.subject()]);
  if (whole.has_rival()) small.mutable_rival()->set_event(places[whole.rival().event()]);
  // Where the graph was not needed, the call is made as any other.
  if (std::ranges::count(sequence, Verb::kBeginCapture, &Action::verb) == 0) {
    for (pb::Event& event : *small.mutable_events()) {
      event.mutable_call()->clear_in_graph_capture();
      event.mutable_observed()->clear_graph();
      if (event.observed().has_freed())
        event.mutable_observed()->mutable_freed()->clear_after_capture();
    }
  }
  SetSequence(sequence, small);
  return small;
}

}  // namespace

pb::Outcome ReplaySequence(Lab& lab, const Bundle& bundle) {
  return TrySequence(lab, bundle, bundle.calls().sequence);
}

Bundle MinimizeSequence(Lab& lab, const Bundle& bundle, const pb::Outcome& seen,
                        double budget_seconds) {
  const double deadline = lab.Seconds() + budget_seconds;
  Sequence best = bundle.calls().sequence;
  // Returns whether the failure stays without them.
  const auto adopt = [&](const Sequence& candidate) {
    const bool stays = lab.Seconds() < deadline && !lab.Interrupted() && candidate != best &&
                       IsTheSameStory(bundle.manifest(), candidate) &&
                       SameFailure(seen, TrySequence(lab, bundle, candidate));
    if (stays) best = candidate;
    return stays;
  };
  // Calls go first: they are what makes a trial slow.
  for (const Verb verb : {Verb::kCall, Verb::kMark, Verb::kWait, Verb::kSync, Verb::kLaunch,
                          Verb::kBeginCapture, Verb::kFree}) {
    for (size_t at = 0; at < best.size();) {
      if (best[at].verb != verb || !adopt(Without(best, at))) ++at;
    }
  }
  return Bundle::Make(WithOnly(bundle.manifest(), best));
}

}  // namespace gemmrepro
