#include "replay/search/confirm.h"

#include <algorithm>
#include <cmath>

namespace gemmrepro {
namespace {

constexpr int kMostConfirmations = 20;

}  // namespace

Confirmation Confirm(Experiment& experiment) {
  Confirmation seen;
  std::vector<pb::Outcome> outcomes = {experiment.Baseline()};
  if (IsFailure(outcomes[0]) || outcomes[0].result() == pb::RESULT_PASSED) {
    const auto again = [&](int times) {
      return experiment.Repeat(experiment.call(), {.observe = true}, times);
    };
    const pb::Outcome second = again(1).front();
    const int times = KillsWorker(outcomes[0])
                          ? (IsFailure(second) ? 0 : 4)
                          : static_cast<int>(std::clamp(0.5 / std::max(second.seconds(), 1e-4), 1.0,
                                                        kMostConfirmations - 2.0));
    std::vector<pb::Outcome> quick = again(times);
    quick.push_back(second);
    seen.seconds_per_trial = quick.front().seconds();
    if (IsFailure(outcomes[0]) && std::ranges::none_of(quick, IsFailure)) {
      experiment.AlwaysThorough();
      quick = again(times + 1);
    }
    std::ranges::copy_if(quick, std::back_inserter(outcomes),
                         [](const pb::Outcome& x) { return x.result() != pb::RESULT_NOT_RUN; });
  }
  const auto failed = std::ranges::find_if(outcomes, IsFailure);
  seen.outcome = failed != outcomes.end() ? *failed : outcomes[0];
  seen.runs = static_cast<int>(outcomes.size());
  seen.failures = static_cast<int>(std::ranges::count_if(outcomes, IsFailure));
  if (seen.failures == 0 || seen.failures == seen.runs) return seen;
  // Enough runs that a failure at this rate escapes once in a thousand.
  const double miss = 1 - static_cast<double>(seen.failures) / (seen.runs + 1);
  seen.runs_to_pass =
      static_cast<int>(std::clamp(std::ceil(std::log(1e-3) / std::log(miss)), 2.0, 100.0));
  return seen;
}

}  // namespace gemmrepro
