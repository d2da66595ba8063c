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

// The user's program starts afresh, and a worker that has run thousands of trials does not. A cure
// from another lab was proven in a new worker already.
bool HoldsInAFreshWorker(Bisection& bisection, const Cure& cure) {
  if (cure.seconds_per_call) return true;
  bisection.experiment.lab().Refresh();
  Trial trial = bisection.TrialOf(cure.change);
  trial.options.coverage = Coverage::kEveryProduct;
  return Passed(bisection.Try(trial));
}

// Takes from the cures, which are sorted by effort, the fastest of the easiest that hold.
std::optional<std::pair<Cure, double>> TakeBestCure(Bisection& bisection) {
  std::vector<Cure>& cures = bisection.cures;
  std::optional<size_t> best;
  double best_seconds = 0;
  for (size_t i = 0; i < cures.size(); ++i) {
    if (best && (cures[i].effort > cures[*best].effort || bisection.Stopped())) break;
    const std::optional<double> seconds = ProveAndTime(bisection, cures[i]);
    if (!seconds || (best && *seconds >= best_seconds)) continue;
    best = i;
    best_seconds = *seconds;
  }
  if (!best) return std::nullopt;
  std::pair taken(std::move(cures[*best]), best_seconds);
  cures.erase(cures.begin() + static_cast<ptrdiff_t>(*best));
  return taken;
}

}  // namespace

void ChooseWorkaround(Bisection& bisection) {
  constexpr int kMostFreshWorkers = 3;
  std::ranges::stable_sort(bisection.cures, {}, &Cure::effort);
  for (int attempt = 0; attempt < kMostFreshWorkers; ++attempt) {
    const auto best = TakeBestCure(bisection);
    if (!best) return;
    const auto& [cure, seconds] = *best;
    if (!HoldsInAFreshWorker(bisection, cure)) continue;
    Workaround& chosen = bisection.found.workaround.emplace(cure.change, seconds);
    // Only a call that runs to its end can be timed.
    if (!bisection.baseline().has_judgement()) return;
    const double before =
        bisection.experiment.Try({bisection.subject(), {.timed = true}}).seconds_per_call();
    if (before > 0) chosen.slowdown = seconds / before;
    return;
  }
}

}  // namespace gemmrepro
