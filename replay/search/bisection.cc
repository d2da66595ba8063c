#include "replay/search/bisection.h"

namespace gemmrepro {

double Bisection::SecondsLeft() const {
  constexpr double kNoLimit = 1e6;
  return options.exhaustive ? kNoLimit : deadline - experiment.lab().Seconds();
}

Trial Bisection::TrialOf(const Change& change) const {
  Trial as_recorded{subject()};
  if (found.circumstances.heuristic_chose) as_recorded.options.heuristic_mask = kAnyReduction;
  return Applied(change, std::move(as_recorded));
}

bool Bisection::Probe(const Variation& variation) {
  const pb::Outcome outcome = Try(TrialOf(variation.change));
  // The call's own algorithm did not suit the changed call, so two things have changed.
  if (outcome.fidelity() == pb::FIDELITY_SUBSTITUTED &&
      baseline().fidelity() != pb::FIDELITY_SUBSTITUTED)
    return false;
  found.probes.push_back({variation.change, Abridged(outcome)});
  if (Passed(outcome) && variation.effort) cures.push_back({variation.change, *variation.effort});
  return Passed(outcome);
}

}  // namespace gemmrepro
