#include "replay/search/logic/release_search.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace gemmrepro {
namespace {

class ReleaseSearch {
 public:
  ReleaseSearch(const std::vector<bool>& is_free,
                const std::function<std::optional<bool>(size_t)>& fails)
      : is_free_(is_free), fails_(fails) {}

  ReleaseRange Run(std::vector<size_t> candidates) {
    const size_t count = is_free_.size();
    for (size_t index = count; index-- > 0;) {
      if (is_free_[index]) candidates.push_back(index);
    }
    // Finding a failure that nobody has seen would take every download, so only a few are tried.
    if (count > 0) candidates.insert(candidates.end(), {count - 1, count / 2, 0});
    const auto anchor =
        std::ranges::find_if(candidates, [&](size_t x) { return Fails(x) == true; });
    if (anchor == candidates.end()) return {};
    std::vector<size_t> older(*anchor);
    std::iota(older.rbegin(), older.rend(), 0);
    std::vector<size_t> newer(count - *anchor - 1);
    std::iota(newer.begin(), newer.end(), *anchor + 1);
    ReleaseRange range{.first_failing = *anchor, .last_failing = *anchor};
    FindEdge(older, range.first_failing, range.last_passing_before);
    FindEdge(newer, range.last_failing, range.first_fixed);
    for (size_t index = 0; index < count; ++index) {
      const bool is_outside = index < range.first_failing || index > range.last_failing;
      if (is_outside && (is_free_[index] || known_.contains(index)) && Fails(index) == true)
        range.also_failing.push_back(index);
    }
    return range;
  }

 private:
  std::optional<bool> Fails(size_t index) {
    if (!known_.contains(index)) known_[index] = fails_(index);
    return known_[index];
  }

  // `open` leads away from a release that fails.
  void FindEdge(std::vector<size_t> open, std::optional<size_t>& failing,
                std::optional<size_t>& passing) {
    while (!open.empty()) {
      auto next =
          std::ranges::find_if(open, [&](size_t x) { return is_free_[x] || known_.contains(x); });
      if (next == open.end()) next = open.begin() + std::ssize(open) / 2;
      const std::optional<bool> fails = Fails(*next);
      if (fails) (*fails ? failing : passing) = *next;
      open.erase(fails == true ? open.begin() : next, fails == false ? open.end() : next + 1);
    }
  }

  const std::vector<bool>& is_free_;
  const std::function<std::optional<bool>(size_t)>& fails_;
  std::map<size_t, std::optional<bool>> known_;
};

}  // namespace

ReleaseRange SearchReleases(const std::vector<bool>& is_free, const std::vector<size_t>& likely,
                            const std::function<std::optional<bool>(size_t)>& fails) {
  return ReleaseSearch(is_free, fails).Run(likely);
}

}  // namespace gemmrepro
