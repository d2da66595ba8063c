#include <algorithm>

#include "replay/search/bisection.h"

namespace gemmrepro {

void ChooseWorkaround(Bisection& bisection) {
  std::ranges::stable_sort(bisection.remedies, {}, &Remedy::effort);
  // The easiest to apply, and among equally easy ones the fastest. Each is first proven in full.
  const Remedy* best = nullptr;
  for (Remedy& remedy : bisection.remedies) {
    if (best != nullptr && (remedy.effort > best->effort || bisection.Stopped())) break;
    if (!remedy.measured_elsewhere) {
      TryOptions how = remedy.options;
      how.thorough = how.timed = true;
      const pb::Outcome outcome = bisection.Try(remedy.call, how);
      if (outcome.result() != pb::RESULT_PASSED) continue;
      // A smaller batch takes that many more calls.
      const int64_t calls = std::max<int64_t>(
          bisection.call().batch() / std::max<int64_t>(remedy.call.batch(), 1), 1);
      remedy.seconds_per_call = outcome.seconds_per_call() * static_cast<double>(calls);
    }
    if (best == nullptr || remedy.seconds_per_call < best->seconds_per_call) best = &remedy;
  }
  if (best == nullptr) return;
  pb::Workaround& workaround = *bisection.findings.mutable_workaround();
  workaround.set_axis(best->axis);
  workaround.set_change(best->change);
  workaround.set_paste(best->paste);
  workaround.set_seconds_per_call(best->seconds_per_call);
  const double before =
      bisection.baseline().has_judgement()
          ? bisection.experiment.Try(bisection.call(), {.timed = true}).seconds_per_call()
          : 0;
  if (before > 0) workaround.set_slowdown(best->seconds_per_call / before);
}

}  // namespace gemmrepro
