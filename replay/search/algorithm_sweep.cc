// Lists the call's algorithm configurations, and lets logic/algorithm_search.h find those that
// fail.
#include <algorithm>
#include <map>
#include <set>

#include "core/call/geometry.h"
#include "core/case/edits.h"
#include "core/case/lt_matmul.h"
#include "proto/read/convert.h"
#include "replay/search/bisection.h"
#include "replay/search/logic/algorithm_search.h"

namespace gemmrepro {
namespace {

void StoreRule(const Rule& rule, pb::AlgorithmFindings& found) {
  for (const Clause& clause : rule.clauses) {
    pb::Clause& stored = *found.add_rule();
    for (const Condition& condition : clause.conditions) {
      pb::Condition& one = *stored.add_conditions();
      one.set_attribute(std::string(InfoOf(condition.knob).name));
      one.mutable_values()->Add(condition.values.begin(), condition.values.end());
    }
  }
}

void StoreCounts(const Listing& listing, const std::vector<Config>& space,
                 const AlgorithmResult& result, pb::AlgorithmFindings& found) {
  std::map<int, pb::IdSummary> ids;
  std::map<std::pair<int, int>, pb::Cell> cells;
  for (const int id : listing.ids)
    ids[id].set_sampled(std::ranges::count(listing.sampled_ids, id) > 0);
  for (const Config& config : space) {
    pb::IdSummary& id = ids[config[Knob::id]];
    id.set_listed(id.listed() + 1);
  }
  const auto count = [](auto& tally, Label label) {
    tally.set_passed(tally.passed() + (label == Label::kPass ? 1 : 0));
    tally.set_failed(tally.failed() + (label == Label::kFail ? 1 : 0));
    tally.set_other(tally.other() + (label == Label::kOther ? 1 : 0));
  };
  for (const TriedConfig& tried : result.tried) {
    pb::IdSummary& id = ids[tried.config[Knob::id]];
    count(id, tried.label);
    if (tried.label == Label::kRefused)
      id.set_refused(id.refused() + 1);
    else
      count(cells[{tried.config[Knob::id], tried.config[Knob::split_k]}], tried.label);
  }
  for (auto& [id, summary] : ids) {
    summary.set_id(id);
    *found.add_ids() = summary;
  }
  for (auto& [key, cell] : cells) {
    cell.set_id(key.first);
    cell.set_split_k(key.second);
    *found.add_grid() = cell;
  }
  found.set_listed(std::ssize(space));
  found.set_tried(std::ssize(result.tried));
}

// A configuration gets the workspace that it needs. Where more workspace alone is a cure, those
// that need more would take the credit.
bool MoreWorkspaceCures(Bisection& bisection, const Case& lt) {
  constexpr int64_t kMostBytes = 256 * kMiB;
  const pb::Outcome& baseline = bisection.baseline();
  const int64_t stated = lt.call().workspace_bytes;
  const int64_t more = std::clamp(Times(stated, 4), kDefaultWorkspace, kMostBytes);
  if (!Failed(baseline) || !baseline.has_algorithm() || more <= stated) return false;
  const TrialOptions same_algorithm{.pinned = ToAlgorithm(baseline.algorithm()).config,
                                    .if_workspace_is_short = IfWorkspaceIsShort::kRunAnyway};
  const auto with = [&](int64_t bytes) {
    return bisection.Try({WithWorkspace(lt, bytes), same_algorithm});
  };
  return Passed(with(more)) && SameFailure(baseline, with(stated));
}

// Each trial that runs beside others has memory of its own, so the call must be small.
bool CanRunSideBySide(const CallSpec& call) {
  const auto is_small = [](const Matrix& x) {
    const int64_t copies = x.batch_mode == batch_mode::kStrided ? 1 : x.batch;
    return Times(ExtentOf(x).high, copies) <= 16 * kMiB;
  };
  return !call.in_graph_capture && std::ranges::all_of(call.matrices, is_small);
}

// Runs configurations, and labels their outcomes against the one failure that is being chased: the
// call's own, or else the first that turns up.
class Labeller {
 public:
  Labeller(Bisection& bisection, const Case& lt, IfWorkspaceIsShort policy, int64_t listed)
      : bisection_(bisection), lt_(lt), policy_(policy), listed_(listed) {
    if (Failed(bisection.baseline())) chased_ = bisection.baseline();
  }

  std::vector<Tried> Run(std::span<const Config> configs) {
    constexpr size_t kFewestSideBySide = 16;
    std::vector<TrialOptions> trials;
    for (const Config& config : configs)
      trials.push_back({.pinned = config, .if_workspace_is_short = policy_});
    const bool side_by_side = configs.size() >= kFewestSideBySide && bisection_.runs_to_pass == 1 &&
                              CanRunSideBySide(lt_.call());
    run_ += std::ssize(configs);
    if (bisection_.options.exhaustive)
      bisection_.share_done =
          std::min(0.99, static_cast<double>(run_) / static_cast<double>(listed_ + 1));

    const Lab& lab = bisection_.experiment.lab();
    const double start = lab.Seconds();
    std::vector<Tried> tried;
    double sum = 0;
    for (const pb::Outcome& outcome :
         bisection_.experiment.Run(lt_, std::move(trials), side_by_side)) {
      tried.push_back({LabelOf(outcome), outcome.seconds()});
      sum += outcome.seconds();
    }
    // Trials that overlap take less time than the sum of their own.
    const double share = std::min(1.0, (lab.Seconds() - start) / std::max(sum, 1e-9));
    for (Tried& one : tried) one.seconds *= share;
    return tried;
  }

  // The first outcome that showed the chased failure.
  const std::optional<pb::Outcome>& example() const { return example_; }
  const std::set<int64_t>& workspace_needs() const { return workspace_needs_; }

 private:
  Label LabelOf(const pb::Outcome& outcome) {
    if (outcome.workspace_needed() > 0) workspace_needs_.insert(outcome.workspace_needed());
    if (outcome.result() == pb::RESULT_NOT_RUN) return Label::kNotRun;
    if (Passed(outcome)) return Label::kPass;
    const bool declined = outcome.result() == pb::RESULT_BAD_STATUS &&
                          IsOneOf(outcome.status(), status::kNotSupported, status::kInvalidValue);
    const bool refused = declined || !Failed(outcome);
    if (!chased_ && !refused) chased_ = outcome;
    if (!chased_ || !SameFailure(*chased_, outcome))
      return refused ? Label::kRefused : Label::kOther;
    if (!example_) example_ = outcome;
    return Label::kFail;
  }

  Bisection& bisection_;
  const Case& lt_;
  IfWorkspaceIsShort policy_;
  int64_t listed_;
  int64_t run_ = 0;
  std::optional<pb::Outcome> chased_;
  std::optional<pb::Outcome> example_;
  std::set<int64_t> workspace_needs_;
};

void AddAlgorithmCure(Bisection& bisection, const std::optional<Config>& start,
                      const AlgorithmResult& result) {
  const auto passing = std::ranges::find(result.tried, Label::kPass, &TriedConfig::label);
  if (passing == result.tried.end() || !Failed(bisection.baseline())) return;
  bisection.found.passing_algorithm = result.nearest_passing.value_or(passing->config);
  const bool user_names_one =
      bisection.subject().call().algorithm.present && !bisection.found.circumstances.under_pytorch;
  // To name an algorithm is more work for a program that leaves the choice to the heuristic.
  const int own_effort =
      bisection.found.circumstances.heuristic_chose ? effort::kLoseSpeed : effort::kChangeArgument;
  bisection.cures.push_back(
      {change::UseAlgorithm{result.nearest_passing.value_or(passing->config), start},
       user_names_one ? own_effort : effort::kUseOtherApi});
}

}  // namespace

void SweepAlgorithms(Bisection& bisection) {
  using enum Omission::Kind;
  std::vector<Omission>& omissions = bisection.found.omissions;
  Lab& lab = bisection.experiment.lab();
  const std::optional<Case> lt = AsLtMatmul(bisection.subject());
  if (!lt) return omissions.push_back({kAlgorithmsOfGroupedCall});
  ListingScope scope = UsualScope(lt->call(), bisection.baseline().algorithm().split_k());
  scope.adds_heuristics_counts = true;
  const Listing listing = lab.List({*lt, scope});
  if (!listing.why_impossible.empty())
    return omissions.push_back({kAlgorithmsNotListed, listing.why_impossible});

  IfWorkspaceIsShort policy = IfWorkspaceIsShort::kStateMore;
  if (MoreWorkspaceCures(bisection, *lt)) {
    policy = IfWorkspaceIsShort::kReject;
    omissions.push_back({kAlgorithmsNeedingMoreWorkspace});
  }
  AlgorithmProblem problem{.space = ConfigsOf(listing), .exhaustive = bisection.options.exhaustive};
  Labeller labeller(bisection, *lt, policy, std::ssize(problem.space));
  if (bisection.baseline().has_algorithm())
    problem.start = ToAlgorithm(bisection.baseline().algorithm()).config;
  problem.run = [&](std::span<const Config> configs) { return labeller.Run(configs); };
  problem.seconds_left = [&] { return bisection.SecondsLeft(); };
  problem.interrupted = [&] { return lab.Interrupted(); };
  const AlgorithmResult result = SearchAlgorithms(problem);
  for (const TriedConfig& tried : result.tried) {
    if (tried.label == Label::kFail) bisection.failing_configurations.push_back(tried.config);
    if (tried.label == Label::kPass) bisection.some_configuration_passes = true;
  }

  pb::AlgorithmFindings& found = *bisection.found.measured.mutable_algorithms();
  found.set_via_cublaslt(!IsLt(bisection.subject().call().entry));
  found.set_exhaustive(problem.exhaustive && result.finished);
  found.set_confirmations(result.survived);
  found.set_failure_rate(result.failure_rate.value_or(labeller.example() ? 1 : 0));
  found.mutable_split_k_tried()->Add(listing.split_k.begin(), listing.split_k.end());
  StoreCounts(listing, problem.space, result, found);
  if (labeller.example()) *found.mutable_failure() = *labeller.example();
  if (labeller.example() && result.rule)
    StoreRule(bisection.found.rule.emplace(*result.rule), found);
  if (result.nearest_passing) *found.mutable_nearest_passing() = ToMessage(*result.nearest_passing);
  if (!result.finished) omissions.push_back({kAlgorithmsForLackOfTime});
  bisection.workspace_needs.assign(labeller.workspace_needs().begin(),
                                   labeller.workspace_needs().end());
  AddAlgorithmCure(bisection, problem.start, result);
}

}  // namespace gemmrepro
