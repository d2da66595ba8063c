// An outcome can change several times along an axis: a workspace may be too small, then faulty,
// then large enough. So FindIntervals does not look for one threshold. It works in three steps:
//
//  1. It probes the given sizes. Wherever two neighbours differ in class, it probes the size midway
//     between them, until the two are 1 apart. All these bisections advance together, so that each
//     round is one batch.
//  2. It probes both sides of each such edge again, because a flaky outcome makes false edges.
//  3. It joins neighbours of one class into intervals.
//
// An interval that lies wholly between two of the given sizes, both of one class, is not found.
// WorkspaceSizes therefore puts sizes wherever a change is likely.
#include "replay/search/logic/intervals.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <map>
#include <set>

#include "core/base/alignment.h"

namespace gemmrepro {
namespace {

// A flaky outcome doubles the open bisections every round, so the number of sizes needs a limit.
constexpr size_t kMaxProbedSizes = 8192;
constexpr int kClassOfNotRun = -1;

using ClassBySize = std::map<int64_t, int>;

bool ProbeRan(int kind) { return kind >= 0; }

void ProbeInto(ClassBySize& classes, const std::set<int64_t>& sizes, const IntervalProbe& probe) {
  const std::vector<int64_t> batch(sizes.begin(), sizes.end());
  std::vector<int> answers = probe(batch);
  answers.resize(batch.size(), kClassOfNotRun);
  for (size_t i = 0; i < batch.size(); ++i) classes[batch[i]] = answers[i];
}

// Calls `visit` with each two neighbouring sizes that both ran and differ in class.
void ForEachChange(const ClassBySize& classes, const std::function<void(int64_t, int64_t)>& visit) {
  if (classes.empty()) return;
  for (auto low = classes.begin(), high = std::next(low); high != classes.end(); low = high++) {
    if (ProbeRan(low->second) && ProbeRan(high->second) && low->second != high->second) {
      visit(low->first, high->first);
    }
  }
}

ClassBySize BisectEveryChange(std::span<const int64_t> sizes, const IntervalProbe& probe,
                              const std::function<bool()>& stop) {
  ClassBySize classes;
  std::set<int64_t> batch(sizes.begin(), sizes.end());
  while (!batch.empty() && classes.size() < kMaxProbedSizes && !stop()) {
    ProbeInto(classes, batch, probe);
    batch.clear();
    ForEachChange(classes, [&](int64_t low, int64_t high) {
      if (high - low > 1) batch.insert(low + (high - low) / 2);
    });
  }
  return classes;
}

// The sizes on either side of an exact edge that give the same class a second time.
std::set<int64_t> ConfirmEdges(const ClassBySize& classes, const IntervalProbe& probe,
                               const std::function<bool()>& stop) {
  std::set<int64_t> sides;
  ForEachChange(classes, [&](int64_t low, int64_t high) {
    if (high - low == 1) sides.insert({low, high});
  });
  if (sides.empty() || stop()) return {};
  ClassBySize again;
  ProbeInto(again, sides, probe);
  std::erase_if(sides, [&](int64_t size) { return again.at(size) != classes.at(size); });
  return sides;
}

std::vector<Interval> JoinEqualNeighbours(const ClassBySize& classes) {
  std::vector<Interval> intervals;
  int previous = kClassOfNotRun;
  for (const auto& [size, kind] : classes) {
    if (ProbeRan(kind)) {
      if (kind != previous) intervals.push_back({.first = size, .kind = kind});
      intervals.back().last = size;
    }
    previous = kind;
  }
  return intervals;
}

}  // namespace

std::vector<Interval> FindIntervals(std::span<const int64_t> sizes, const IntervalProbe& probe,
                                    const std::function<bool()>& stop) {
  const ClassBySize classes = BisectEveryChange(sizes, probe, stop);
  const std::set<int64_t> confirmed = ConfirmEdges(classes, probe, stop);
  std::vector<Interval> intervals = JoinEqualNeighbours(classes);
  for (Interval& interval : intervals) {
    const bool first_is_sure =
        interval.first == classes.begin()->first ||
        (confirmed.contains(interval.first) && confirmed.contains(interval.first - 1));
    const bool last_is_sure =
        interval.last == classes.rbegin()->first ||
        (confirmed.contains(interval.last) && confirmed.contains(interval.last + 1));
    interval.edge_confirmed = first_is_sure && last_is_sure;
  }
  return intervals;
}

std::vector<int64_t> WorkspaceSizes(int64_t recorded, std::span<const int64_t> needs) {
  constexpr int64_t kLeastTop = int64_t{64} << 20;
  constexpr int64_t kFirstRung = 16;
  constexpr int64_t kSmallAlignment = 16;
  constexpr size_t kMaxNeeds = 48;
  const int64_t top = std::max(recorded, kLeastTop);
  std::set<int64_t> sizes = {0, std::max<int64_t>(recorded, 0), top};
  // The ladder is 16, 24, 32, 48, 64 and so on. Counting in halves keeps it from overflowing.
  for (int64_t half = kFirstRung / 2; half <= top / 2; half *= 2) {
    sizes.insert(2 * half);
    if (half <= top / 3) sizes.insert(3 * half);
  }

  std::set<int64_t> distinct;
  for (int64_t need : needs) {
    if (need > 0 && need <= std::numeric_limits<int64_t>::max() - kFullAlignment)
      distinct.insert(need);
  }
  const std::vector<int64_t> sorted(distinct.begin(), distinct.end());
  const size_t count = std::min(sorted.size(), kMaxNeeds);
  for (size_t i = 0; i < count; ++i) {
    const int64_t need = sorted[i * (sorted.size() - 1) / std::max<size_t>(count - 1, 1)];
    // The library may set aside some of the workspace to align the rest.
    sizes.insert({need - 1, need, need + kSmallAlignment, need + kFullAlignment});
  }
  return {sizes.begin(), sizes.end()};
}

Edge FindEdge(int64_t failing, int64_t passing, int64_t step,
              const std::function<std::optional<bool>(int64_t)>& fails) {
  step = std::max<int64_t>(step, 1);
  while (std::abs(passing - failing) > step) {
    const int64_t values_between = (std::abs(passing - failing) - 1) / step;
    const int64_t middle = failing + (values_between + 1) / 2 * (passing > failing ? step : -step);
    const std::optional<bool> answer = fails(middle);
    if (!answer) break;
    (*answer ? failing : passing) = middle;
  }
  return {failing, passing};
}

}  // namespace gemmrepro
