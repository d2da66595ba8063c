// Finds the releases around one that fails in which the failure begins and ends.
//
// It assumes that the failing releases lie side by side, and halves what is left on each side, as
// `git bisect` does. A release that decides nothing is stepped over. Releases that cost nothing to
// try are all tried, and first, since each may save a download.
#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace gemmrepro {

struct ReleaseRange {
  // Indices of releases that were tried. Absent where none such was found.
  std::optional<size_t> last_passing_before;
  std::optional<size_t> first_failing;
  std::optional<size_t> last_failing;
  std::optional<size_t> first_fixed;
  // Those that fail outside it, against what the search assumes.
  std::vector<size_t> also_failing;
};

// `fails` gives nothing for a release that decides nothing, and is asked once at most for each.
// `likely` are the releases to look for the failure in first.
ReleaseRange SearchReleases(const std::vector<bool>& is_free, const std::vector<size_t>& likely,
                            const std::function<std::optional<bool>(size_t)>& fails);

}  // namespace gemmrepro
