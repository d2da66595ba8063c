#include "replay/search/algorithm_sweep.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/call/geometry.h"
#include "proto/read/convert.h"
#include "replay/report/phrases.h"
#include "replay/search/bisection.h"
#include "replay/search/edits.h"
#include "replay/search/logic/algorithm_search.h"

namespace gemmrepro {
namespace {

constexpr int kEverySplitUpTo = 32;
constexpr size_t kFewestSideBySide = 16;

void StoreRule(const Rule& rule, pb::AlgorithmFindings& found) {
  found.set_rule_text(RuleText(rule));
  for (const Clause& clause : rule.clauses) {
    pb::Clause& stored = *found.add_rule();
    for (const Condition& condition : clause.conditions) {
      pb::Condition& one = *stored.add_conditions();
      one.set_attribute(std::string(InfoOf(condition.knob).name));
      one.mutable_values()->Add(condition.values.begin(), condition.values.end());
    }
  }
}

void StoreCounts(const pb::Listing& listing, const std::vector<Config>& space,
                 const AlgorithmResult& result, pb::AlgorithmFindings& found) {
  std::map<int, pb::IdSummary> ids;
  std::map<std::pair<int, int>, pb::Cell> cells;
  for (const int id : listing.ids())
    ids[id].set_sampled(std::ranges::count(listing.sampled_ids(), id) > 0);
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
bool MoreWorkspaceCures(Bisection& bisection, const Call& call) {
  const pb::Outcome& baseline = bisection.baseline();
  const int64_t more = std::clamp(Times(call.workspace_bytes, 4), kDefaultWorkspace, 256 * kMiB);
  if (!IsFailure(baseline) || !baseline.has_algorithm() || more <= call.workspace_bytes)
    return false;
  const auto with = [&](int64_t bytes) {
    return bisection.Try(
        call, {.workspace_bytes = bytes, .pinned = ToAlgorithm(baseline.algorithm()).config});
  };
  return with(more).result() == pb::RESULT_PASSED &&
         SameFailure(baseline, with(call.workspace_bytes));
}

// Runs configurations, and labels their outcomes against the one failure that is being chased.
class Labeller {
 public:
  Labeller(Bisection& bisection, const Call& call, int64_t listed)
      : bisection_(bisection), call_(call), listed_(listed) {
    if (IsFailure(bisection.baseline())) chased_ = bisection.baseline();
  }

  std::vector<Tried> Run(std::span<const Config> configs) {
    pb::Batch batch = bisection_.experiment.BatchOf(call_, {});
    for (const Config& config : configs)
      *batch.add_trials()->mutable_algorithm() = ToMessage(config);
    const bool small = std::ranges::all_of(call_.matrices, [](const Matrix& x) {
      return Times(ExtentOf(x).high, x.batch_mode == batch_mode::kStrided ? 1 : x.batch) <=
             16 * kMiB;
    });
    batch.set_side_by_side(configs.size() >= kFewestSideBySide && small &&
                           !call_.in_graph_capture && bisection_.runs_to_pass == 1);
    batch.set_keep_workspace(keep_workspace);
    run_ += std::ssize(configs);
    if (bisection_.options.exhaustive)
      bisection_.done =
          std::min(0.99, static_cast<double>(run_) / static_cast<double>(listed_ + 1));
    std::vector<Tried> tried;
    const double start = Now();
    for (const pb::Outcome& outcome : bisection_.experiment.Run(batch))
      tried.push_back({LabelOf(outcome), outcome.seconds()});
    // Trials that overlap take less time than the sum of their own.
    double sum = 0;
    for (const Tried& one : tried) sum += one.seconds;
    const double share = std::min(1.0, (Now() - start) / std::max(sum, 1e-9));
    for (Tried& one : tried) one.seconds *= share;
    return tried;
  }

  bool keep_workspace = false;
  std::optional<pb::Outcome> example;
  std::set<int64_t> needs;

 private:
  Label LabelOf(const pb::Outcome& outcome) {
    if (outcome.workspace_needed() > 0) needs.insert(outcome.workspace_needed());
    if (outcome.result() == pb::RESULT_NOT_RUN) return Label::kNotRun;
    if (outcome.result() == pb::RESULT_PASSED) return Label::kPass;
    const bool refused =
        !IsFailure(outcome) ||
        (outcome.result() == pb::RESULT_BAD_STATUS &&
         (outcome.status() == status::kNotSupported || outcome.status() == status::kInvalidValue));
    if (!chased_ && !refused) chased_ = outcome;
    if (!chased_ || !SameFailure(*chased_, outcome))
      return refused ? Label::kRefused : Label::kOther;
    if (!example) example = outcome;
    return Label::kFail;
  }

  Bisection& bisection_;
  const Call& call_;
  int64_t listed_;
  int64_t run_ = 0;
  std::optional<pb::Outcome> chased_;
};

std::string PasteFor(const Config& from, const Config& to) {
  std::vector<std::string> settings;
  for (const auto& knob : kKnobs) {
    if (from[Knob::id] != to[Knob::id] ? to[knob.key] != 0 : from[knob.key] != to[knob.key])
      settings.push_back(Format("CUBLASLT_ALGO_CONFIG_{} = {}", knob.symbol, to[knob.key]));
  }
  return Format("// cublasLtMatmulAlgoConfigSetAttribute: {}", Join(settings, ", "));
}

}  // namespace

pb::ListRequest ListRequestFor(const Call& call, int recorded_split_k) {
  std::set<int> counts = {48, 64, 128, std::max(recorded_split_k, 1)};
  for (int count = 1; count <= kEverySplitUpTo; ++count) counts.insert(count);
  pb::ListRequest request;
  *request.mutable_call() = ToMessage(call);
  for (const int count : counts) {
    if (count == 1 || count == recorded_split_k || count <= call.k()) request.add_split_k(count);
  }
  return request;
}

std::vector<Config> ConfigsOf(const pb::ListRequest& request, const pb::Listing& listing) {
  std::vector<Config> configs;
  for (const pb::Family& family : listing.families()) {
    Config config = ToAlgorithm(family.algorithm()).config;
    for (int i = 0; i < request.split_k_size(); ++i) {
      config[Knob::split_k] = request.split_k(i);
      if ((family.split_k() >> i & 1) != 0) configs.push_back(config);
    }
  }
  return configs;
}

void SweepAlgorithms(Bisection& bisection) {
  pb::Findings& findings = bisection.findings;
  const std::optional<Call> call = AsLtMatmul(bisection.call());
  const pb::ListRequest request =
      ListRequestFor(call.value_or(bisection.call()), bisection.baseline().algorithm().split_k());
  const pb::Listing listing = call ? bisection.experiment.lab().List(request) : pb::Listing();
  if (!call || !listing.impossible().empty()) {
    findings.add_not_tried(
        "algorithms, because " +
        (call ? listing.impossible() : "cuBLASLt has no form of a grouped call"));
    return;
  }
  AlgorithmProblem problem{.space = ConfigsOf(request, listing),
                           .exhaustive = bisection.options.exhaustive};
  Labeller labeller(bisection, *call, std::ssize(problem.space));
  labeller.keep_workspace = MoreWorkspaceCures(bisection, *call);
  if (labeller.keep_workspace)
    findings.add_not_tried("algorithms that need more workspace, since more of it alone is a cure");
  if (bisection.baseline().has_algorithm())
    problem.start = ToAlgorithm(bisection.baseline().algorithm()).config;
  problem.run = [&](std::span<const Config> configs) { return labeller.Run(configs); };
  problem.seconds_left = [&] { return bisection.SecondsLeft(); };
  problem.interrupted = [&] { return bisection.experiment.lab().Interrupted(); };
  const AlgorithmResult result = SearchAlgorithms(problem);

  pb::AlgorithmFindings& found = *findings.mutable_algorithms();
  found.set_via_cublaslt(!IsLt(bisection.call().entry));
  found.set_exhaustive(problem.exhaustive && result.finished);
  found.set_confirmations(result.survived);
  if (!result.finished)
    findings.add_not_tried("further algorithms, for lack of time (--budget, --exhaustive)");
  found.set_failure_rate(result.failure_rate.value_or(labeller.example ? 1 : 0));
  *found.mutable_split_k_tried() = request.split_k();
  StoreCounts(listing, problem.space, result, found);
  if (labeller.example) *found.mutable_failure() = *labeller.example;
  if (result.rule && labeller.example) StoreRule(*result.rule, found);
  bisection.workspace_needs.assign(labeller.needs.begin(), labeller.needs.end());
  const auto passes = std::ranges::find(result.tried, Label::kPass, &TriedConfig::label);
  if (result.nearest_passing) *found.mutable_nearest_passing() = ToMessage(*result.nearest_passing);
  if (passes == result.tried.end() || !IsFailure(bisection.baseline())) return;
  const Config cure = result.nearest_passing.value_or(passes->config);
  Config none{};
  none[Knob::id] = -1;
  const std::string change =
      AlgorithmChange(ToMessage(problem.start.value_or(none)), ToMessage(cure));
  const bool names_one = bisection.call().algorithm.present && !bisection.UnderPyTorch();
  bisection.remedies.push_back(
      {.effort = names_one ? 2 : 6,
       .axis = "algorithm",
       .change = IsLt(bisection.call().entry) ? change : "cublasLtMatmul and " + change,
       .paste = PasteFor(names_one ? problem.start.value_or(none) : none, cure),
       .call = *call,
       .options = {.pinned = cure}});
}

}  // namespace gemmrepro
