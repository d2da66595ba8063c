#include <algorithm>

#include "replay/search/bisection.h"

namespace gemmrepro {
namespace {

// Runs the cure once more, covering every product. Returns the time that it takes to do the
// original call's work, or nothing if it does not hold.
std::optional<double> ProveAndTime(Bisection& bisection, const Cure& cure) {
  if (cure.seconds_per_call) return cure.seconds_per_call;
  Trial trial = bisection.TrialOf(cure.change);
  trial.options.coverage = Coverage::kEveryProduct;
  trial.options.timed = true;
  const pb::Outcome outcome = bisection.Try(trial);
  if (!Passed(outcome)) return std::nullopt;
  // A smaller batch takes that many more calls.
  const int64_t calls =
      bisection.subject().call().batch() / std::max<int64_t>(trial.subject.call().batch(), 1);
  return outcome.seconds_per_call() * static_cast<double>(std::max<int64_t>(calls, 1));
}

}  // namespace

// The easiest cure that holds, and among equally easy ones the fastest.
void ChooseWorkaround(Bisection& bisection) {
  std::ranges::stable_sort(bisection.cures, {}, &Cure::effort);
  std::optional<Workaround>& best = bisection.found.workaround;
  int best_effort = 0;
  for (const Cure& cure : bisection.cures) {
    if (best && (cure.effort > best_effort || bisection.Stopped())) break;
    const std::optional<double> seconds = ProveAndTime(bisection, cure);
    if (!seconds || (best && *seconds >= best->seconds_per_call)) continue;
    best = Workaround{cure.change, *seconds};
    best_effort = cure.effort;
  }
  // Only a call that runs to its end can be timed.
  if (!best || !bisection.baseline().has_judgement()) return;
  const double before =
      bisection.experiment.Try({bisection.subject(), {.timed = true}}).seconds_per_call();
  if (before > 0) best->slowdown = best->seconds_per_call / before;
}

}  // namespace gemmrepro
