#include "replay/search/hunt/sweep_rules.h"

#include <map>
#include <set>

#include "core/base/text.h"
#include "proto/read/convert.h"
#include "replay/search/hunt/sweep.h"
#include "replay/search/rule_for_guard.h"

namespace gemmrepro {
namespace {

// More would not fit a file of rules.
constexpr int kMostSizesNamed = 3000;

struct FailuresOfCall {
  std::set<int64_t> values;
  std::map<int32_t, std::set<int32_t>> splits_by_id;
};

std::string SweptFilter(const pb::SweptCall& swept, int64_t first, int64_t last) {
  const Call call = ToCall(swept.call());
  std::string text = "type=" + TypeName(call.matrices[Role::a].type);
  const std::array sides = SidesOf(call.size());
  for (size_t i = 0; i < sides.size(); ++i) {
    const std::string range = first == last ? Format("{}", first) : Format("{}-{}", first, last);
    text += Format(", {}={}", kDimensionNames[i],
                   (swept.dimensions() >> i & 1) != 0 ? range : Format("{}", sides[i]));
  }
  return text;
}

}  // namespace

GuardRules RulesOfSweep(const pb::HuntState& state) {
  std::map<std::pair<int, int>, FailuresOfCall> by_call;
  int count = 0;
  for (const pb::Mark& mark : state.marks()) {
    const std::optional<SweepPoint> point = PointOf(state.plan(), mark.call());
    if (!point || !mark.has_algorithm()) continue;
    FailuresOfCall& failures = by_call[{point->size, point->call}];
    failures.values.insert(point->value);
    failures.splits_by_id[mark.algorithm().id()].insert(mark.algorithm().split_k());
    ++count;
  }
  GuardRules rules;
  for (const auto& [place, failures] : by_call) {
    const pb::SweptCall& swept = state.plan().sizes(place.first).calls(place.second);
    GuardRule& rule =
        rules.emplace_back(RuleForRelease(state.capability(), state.cublas_version()));
    std::vector<std::string> filters;
    for (const int64_t value : failures.values) filters.push_back(SweptFilter(swept, value, value));
    rule.calls = count <= kMostSizesNamed
                     ? Join(filters, "; ")
                     : SweptFilter(swept, *failures.values.begin(), *failures.values.rbegin());
    for (const auto& [id, splits] : failures.splits_by_id) {
      GuardRule::Pattern& pattern = rule.avoid.emplace_back();
      pattern[Knob::id] = {id};
      pattern[Knob::split_k].assign(splits.begin(), splits.end());
    }
  }
  return rules;
}

}  // namespace gemmrepro
