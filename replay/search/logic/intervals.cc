#include "replay/search/logic/intervals.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <map>
#include <set>

namespace gemmrepro {
namespace {

// A flaky outcome doubles the open bisections every round.
constexpr size_t kMaxSizes = 8192;

using Classes = std::map<int64_t, int>;

void Probe(const std::set<int64_t>& sizes, const IntervalProbe& probe, Classes& classes) {
  const std::vector<int64_t> batch(sizes.begin(), sizes.end());
  std::vector<int> answers = probe(batch);
  answers.resize(batch.size(), -1);
  for (size_t i = 0; i < batch.size(); ++i) classes[batch[i]] = answers[i];
}

// Calls `visit` with each two neighbouring sizes that both ran and differ in class.
void ForEachChange(const Classes& classes, const std::function<void(int64_t, int64_t)>& visit) {
  if (classes.empty()) return;
  for (auto low = classes.begin(), high = std::next(low); high != classes.end(); low = high++) {
    if (low->second >= 0 && high->second >= 0 && low->second != high->second) {
      visit(low->first, high->first);
    }
  }
}

}  // namespace

std::vector<Interval> FindIntervals(std::span<const int64_t> sizes, const IntervalProbe& probe,
                                    const std::function<bool()>& stop) {
  Classes classes;
  std::set<int64_t> batch(sizes.begin(), sizes.end());
  while (!batch.empty() && classes.size() < kMaxSizes && !stop()) {
    Probe(batch, probe, classes);
    batch.clear();
    ForEachChange(classes, [&](int64_t low, int64_t high) {
      if (high - low > 1) batch.insert(low + (high - low) / 2);
    });
  }

  batch.clear();
  ForEachChange(classes, [&](int64_t low, int64_t high) {
    if (high - low == 1) batch.insert({low, high});
  });
  Classes again;
  if (!batch.empty() && !stop()) Probe(batch, probe, again);
  const auto repeated = [&](int64_t size) {
    const auto found = again.find(size);
    return found != again.end() && found->second == classes.at(size);
  };

  std::vector<Interval> intervals;
  int previous = -1;
  for (const auto& [size, kind] : classes) {
    if (kind >= 0 && kind != previous) intervals.push_back({size, size, kind, false});
    if (kind >= 0) intervals.back().last = size;
    previous = kind;
  }
  for (Interval& interval : intervals) {
    const int64_t first = interval.first, last = interval.last;
    interval.edge_confirmed =
        (first == classes.begin()->first || (repeated(first) && repeated(first - 1))) &&
        (last == classes.rbegin()->first || (repeated(last) && repeated(last + 1)));
  }
  return intervals;
}

std::vector<int64_t> WorkspaceSizes(int64_t recorded, std::span<const int64_t> needs) {
  constexpr int64_t kLeastTop = int64_t{64} << 20;
  constexpr int64_t kAlignment = 256;
  constexpr size_t kMaxNeeds = 48;
  const int64_t top = std::max(recorded, kLeastTop);
  std::set<int64_t> sizes = {0, std::max<int64_t>(recorded, 0), top};
  for (int64_t half = 8; half <= top / 2; half *= 2) {
    sizes.insert(2 * half);
    if (half <= top / 3) sizes.insert(3 * half);
  }

  std::set<int64_t> distinct;
  for (int64_t need : needs) {
    if (need > 0 && need <= std::numeric_limits<int64_t>::max() - kAlignment) distinct.insert(need);
  }
  const std::vector<int64_t> sorted(distinct.begin(), distinct.end());
  const size_t count = std::min(sorted.size(), kMaxNeeds);
  for (size_t i = 0; i < count; ++i) {
    const int64_t need = sorted[i * (sorted.size() - 1) / std::max<size_t>(count - 1, 1)];
    // The library may set aside some of the workspace to align the rest.
    sizes.insert({need - 1, need, need + 16, need + kAlignment});
  }
  return {sizes.begin(), sizes.end()};
}

Edge FindEdge(int64_t failing, int64_t passing, int64_t step,
              const std::function<std::optional<bool>(int64_t)>& fails) {
  step = std::max<int64_t>(step, 1);
  while (std::abs(passing - failing) > step) {
    const int64_t between = (std::abs(passing - failing) - 1) / step;
    const int64_t middle = failing + (between + 1) / 2 * (passing > failing ? step : -step);
    const std::optional<bool> answer = fails(middle);
    if (!answer) break;
    (*answer ? failing : passing) = middle;
  }
  return {failing, passing};
}

}  // namespace gemmrepro
