// Finds where an outcome changes along one integer axis, such as the size of the workspace.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace gemmrepro {

// `first` and `last` were both tried, and every size tried between them was of the same class.
struct Interval {
  int64_t first = 0;
  int64_t last = 0;
  int kind = 0;  // The probe's class.
  // Each end is either an end of the whole range, or exact with both sides giving the same again.
  bool edge_confirmed = false;

  bool operator==(const Interval&) const = default;
};

// A class for each size, in order: any number that is equal for equal outcomes, negative if not
// run.
using IntervalProbe = std::function<std::vector<int>(std::span<const int64_t>)>;

// Tries `sizes`, none negative, and bisects every change of class to the byte, one batch a round.
// The intervals ascend. They leave gaps around sizes that were not run, and wherever bisection was
// cut short by `stop` or by classes that change without end.
std::vector<Interval> FindIntervals(std::span<const int64_t> sizes, const IntervalProbe& probe,
                                    const std::function<bool()>& stop);

// The workspace sizes to start from, ascending and distinct, and a few hundred at most. They are 0,
// `recorded`, a geometric ladder up to max(recorded, 64 MiB), and the neighbourhood of each need. A
// need is a size that some algorithm asks for. Of many needs, an even selection is taken.
std::vector<int64_t> WorkspaceSizes(int64_t recorded, std::span<const int64_t> needs);

struct Edge {
  int64_t failing = 0;
  int64_t passing = 0;

  bool operator==(const Edge&) const = default;
};

// Narrows a failing and a passing value, neither negative, in either order, until they are at most
// `step` apart. It tries only values a whole number of steps from `failing`, and never the two
// ends. Where `fails` gives no answer it returns the bracket that it has reached.
Edge FindEdge(int64_t failing, int64_t passing, int64_t step,
              const std::function<std::optional<bool>(int64_t)>& fails);

}  // namespace gemmrepro
