#include <algorithm>

#include "core/call/attributes.h"
#include "core/case/axis.h"
#include "proto/read/queries.h"
#include "replay/report/phrases.h"

namespace gemmrepro {
namespace {

// "1 to 32, 48 and 64".
std::string RunsText(const std::vector<int32_t>& values) {
  std::vector<std::string> words;
  for (size_t first = 0, last = 0; first < values.size(); first = ++last) {
    while (last + 1 < values.size() && values[last + 1] == int64_t{values[last]} + 1) ++last;
    if (last < first + 3) last = first;
    words.push_back(first == last ? std::to_string(values[first])
                                  : Format("{} to {}", values[first], values[last]));
  }
  return Enumerate(words);
}

template <class Predicate>
void AddIds(const pb::AlgorithmFindings& algorithms, const std::string& what,
            const Predicate& predicate, Facts& facts) {
  std::vector<int32_t> ids;
  for (const pb::IdSummary& id : algorithms.ids()) {
    if (predicate(id)) ids.push_back(id.id());
  }
  if (!ids.empty()) facts.emplace_back("", Format("{}: {}", what, RunsText(ids)));
}

void AddAlgorithms(const pb::Findings& findings, Facts& facts) {
  const pb::AlgorithmFindings& x = findings.algorithms();
  facts.emplace_back(
      "Algorithms",
      Format("{}{}",
             x.listed() == 0
                 ? "no configuration accepts the call"
                 : Format("tried {} of {}", Digits(x.tried()), Count(x.listed(), "configuration")),
             x.via_cublaslt() ? ", by taking the classic call to cublasLtMatmul" : ""));
  using Id = const pb::IdSummary&;
  AddIds(
      x, "ids that fail in every trial", [](Id id) { return id.failed() > 0 && id.passed() == 0; },
      facts);
  AddIds(
      x, "ids that fail in some", [](Id id) { return id.failed() > 0 && id.passed() > 0; }, facts);
  AddIds(x, "ids that fail in another way", [](Id id) { return id.other() > 0; }, facts);
  AddIds(
      x, "ids that pass",
      [](Id id) { return id.passed() > 0 && id.failed() == 0 && id.other() == 0; }, facts);
  const auto no_answer = [](Id id) {
    return id.passed() == 0 && id.failed() == 0 && id.other() == 0;
  };
  AddIds(
      x, "ids that refuse the call",
      [&](Id id) { return no_answer(id) && (id.listed() == 0 || id.refused() > 0); }, facts);
  AddIds(
      x, "ids not reached",
      [&](Id id) { return no_answer(id) && id.listed() > 0 && id.refused() == 0; }, facts);
  AddIds(x, "ids whose options were only sampled", [](Id id) { return id.sampled(); }, facts);
  if (x.listed() > 0)
    facts.emplace_back(
        "", "split-K counts: " + RunsText({x.split_k_tried().begin(), x.split_k_tried().end()}));
  if (x.rule_size() > 0 && !x.exhaustive())
    facts.emplace_back("",
                       Format("the rule then held in {}", Count(x.confirmations(), "fresh trial")));
  if (x.failure_rate() > 0 && x.failure_rate() < 1)
    facts.emplace_back("",
                       Format("those that fail do so in {:.0f}% of runs", 100 * x.failure_rate()));
}

void AddWorkspace(const pb::Findings& findings, Facts& facts) {
  for (const pb::WorkspaceInterval& x : findings.workspace()) {
    const pb::Algorithm& algorithm = x.outcome().algorithm();
    const std::string chosen =
        x.outcome().has_algorithm()
            ? Format(" (algorithm {}{})", algorithm.id(),
                     algorithm.split_k() > 1 ? Format(", split-K {}", algorithm.split_k()) : "")
            : "";
    const std::string range = x.first() == x.last()
                                  ? Digits(x.first())
                                  : Format("{} to {}", Digits(x.first()), Digits(x.last()));
    facts.emplace_back(&x == &findings.workspace(0) ? "Workspace" : "",
                       Format("{} bytes: {}{}{}", range, OutcomeText(x.outcome()), chosen,
                              x.confirmed() ? "" : ", edges not confirmed"));
  }
}

void AddProbes(const pb::Findings& findings, Facts& facts) {
  for (const pb::Boundary& x : findings.boundaries()) {
    facts.emplace_back("Boundary", Format("{} = {} fails, and {} passes", x.argument(),
                                          Digits(x.failing()), Digits(x.passing())));
  }
  std::vector<std::string> same;
  bool first = true;
  for (const pb::Probe& probe : findings.probes()) {
    if (Failed(probe.outcome()) && SameFailure(findings.baseline(), probe.outcome()))
      same.push_back(probe.change());
    if (probe.outcome().result() == pb::RESULT_PASSED)
      facts.emplace_back(std::exchange(first, false) ? "Passes with" : "", probe.change());
  }
  if (!same.empty()) facts.emplace_back("Fails with", Join(same, "; "));
  for (const pb::Probe& probe : findings.probes()) {
    if (Failed(probe.outcome()) && !SameFailure(findings.baseline(), probe.outcome()))
      facts.emplace_back("Otherwise",
                         Format("with {} it {}", probe.change(), OutcomeText(probe.outcome())));
  }
}

// The first change of outcome between neighbouring sizes of the workspace.
std::string WorkspaceEdgeText(const pb::Findings& findings) {
  for (int i = 1; i < findings.workspace_size(); ++i) {
    const pb::WorkspaceInterval& below = findings.workspace(i - 1);
    const pb::WorkspaceInterval& above = findings.workspace(i);
    if (below.last() != above.first() - (above.first() > INT64_MIN ? 1 : 0)) continue;
    const bool rises = below.outcome().result() == pb::RESULT_PASSED &&
                       SameFailure(findings.baseline(), above.outcome());
    const bool falls = above.outcome().result() == pb::RESULT_PASSED &&
                       SameFailure(findings.baseline(), below.outcome());
    if (rises || falls)
      return Format(" It fails with a workspace of {} bytes, and passes with {}.",
                    Digits(rises ? above.first() : below.last()),
                    Digits(rises ? below.last() : above.first()));
  }
  return "";
}

}  // namespace

const pb::Findings& FindingsOf(const pb::Report& report) {
  return report.has_findings() ? report.findings() : report.manifest().findings();
}

std::string TriggerText(const pb::Findings& findings) {
  const pb::AlgorithmFindings& x = findings.algorithms();
  const pb::Outcome& baseline = findings.baseline();
  const std::string unfinished = findings.interrupted() ? "Interrupted. So far: " : "";
  std::string rate = findings.failures() < findings.runs()
                         ? Format(" in {} of {} runs", findings.failures(), findings.runs())
                         : "";
  if (findings.only_as_first_gemm()) rate += ", but only as the first GEMM of a process";
  if (!Failed(baseline)) {
    if (baseline.result() != pb::RESULT_PASSED)
      return Format("{}The call {}{}.", unfinished, OutcomeText(baseline),
                    baseline.reason().empty() ? "" : ": " + baseline.reason());
    const auto elsewhere = std::ranges::find_if(findings.probes(), Failed, &pb::Probe::outcome);
    if (elsewhere != findings.probes().end())
      return Format("{}The call passes here, but with {} it {}.", unfinished, elsewhere->change(),
                    OutcomeText(elsewhere->outcome()));
    if (!x.has_failure() && x.tried() == 0)
      return unfinished + "No trigger found: the call passes, but no other algorithm was tried.";
    if (!x.has_failure())
      return Format(
          "{}No trigger found: the call passes, and so did every variation tried ({} of {}).",
          unfinished, Digits(x.tried()), Count(x.listed(), "configuration"));
    return Format("{}The call passes as recorded, but other algorithms fail: with {} it {}.",
                  unfinished,
                  x.rule_text().empty() ? AlgorithmText(x.failure().algorithm()) : x.rule_text(),
                  OutcomeText(x.failure()));
  }
  std::string text = Format("{}The call {}{}.", unfinished, OutcomeText(baseline), rate);
  const pb::Steadiness& steadiness = findings.steadiness();
  if (steadiness.flaky() && steadiness.every_algorithm_failed())
    return text +
           Format(" Unrelated calls fail too, in {} of {}, so nothing about the call is a trigger.",
                  steadiness.control_failures(), Count(steadiness.control_runs(), "run"));
  if (steadiness.has_other_gpu() && steadiness.other_failures() == 0)
    return text +
           " It passes on another GPU of the same model, so nothing about the call is a trigger.";
  if (!findings.layout_trigger().empty())
    text += Format(" The trigger is that {}.", findings.layout_trigger());
  if (x.rule_size() > 0 && x.has_nearest_passing()) {
    const std::string neighbour = baseline.has_algorithm()
                                      ? AlgorithmChange(baseline.algorithm(), x.nearest_passing())
                                      : AlgorithmText(x.nearest_passing());
    text += Format(" {} {}. The nearest configuration that passes has {}.",
                   findings.layout_trigger().empty() ? "The trigger is" : "It shows under",
                   x.rule_text(), neighbour);
  } else if (x.has_nearest_passing()) {
    text += " No short rule tells the algorithms that fail from those that pass.";
  } else if (findings.has_algorithms()) {
    const bool accepted =
        std::ranges::any_of(x.ids(), [](const pb::IdSummary& id) { return id.passed() > 0; });
    text += x.has_failure()   ? " No algorithm avoids it."
            : x.listed() == 0 ? " No algorithm accepts it."
            : IsOneOf(baseline.result(), pb::RESULT_BAD_STATUS, pb::RESULT_NO_ALGORITHM) && accepted
                ? " Some algorithms accept it when they are named."
                : " No algorithm of cuBLASLt shows the failure.";
  }
  text += WorkspaceEdgeText(findings);
  if (findings.has_workaround() && !x.has_nearest_passing())
    text += Format(" It passes with {}.", findings.workaround().change());
  return text;
}

std::string KnownBugText(const pb::Findings& findings) {
  const pb::KnownBug& bug = findings.known_bug();
  return findings.has_known_bug()
             ? Format("It fits NVIDIA's issue {}: {}. {}", bug.id(), bug.summary(),
                      bug.fixed_in().empty() ? "No release is known to fix it."
                                             : Format("Fixed in cuBLAS {}.", bug.fixed_in()))
             : "";
}

std::string ReachText(const pb::Workaround& x) {
  constexpr int kMostNamed = 3;
  std::vector<std::string> sentences;
  const std::optional<Axis> axis = FindAxis(x.axis());
  // To mend a mistake of the caller's is right for any shape.
  const bool mends_a_mistake =
      IsOneOf(axis, Axis::kMemory, Axis::kAlignment, Axis::kElementAlignment, Axis::kBiasType);
  if (x.holds_for_other_shapes())
    sentences.push_back(
        Format("It also held for all of {}.", Count(x.other_shapes_tried(), "neighbouring shape")));
  else if (!x.still_fails().empty())
    sentences.push_back(
        Format("It is for this shape only: {} still fails with it.", x.still_fails()));
  else if (!mends_a_mistake)
    sentences.push_back(x.other_shapes_tried() > 0
                            ? "It is for this shape only: the time ran out before all its "
                              "neighbours were tried (--budget)."
                            : "It is for this shape only.");
  if (x.not_cured().empty() && x.other_failing_bundles() > 0)
    sentences.push_back(
        Format("It cures the {} too.", Count(x.other_failing_bundles(), "other failing bundle")));
  if (!x.not_cured().empty()) {
    std::vector<std::string> names(
        x.not_cured().begin(), x.not_cured().begin() + std::min(x.not_cured_size(), kMostNamed));
    if (x.not_cured_size() > kMostNamed)
      names.push_back(Format("{} more", x.not_cured_size() - kMostNamed));
    sentences.push_back(Format("It does not cure {}.", Enumerate(names)));
  }
  return Join(sentences, " ");
}

std::string CostText(const pb::Workaround& x) {
  if (x.seconds_per_call() <= 0) return "its cost was not measured";
  const std::string time = Format("{:.1f} us a call", x.seconds_per_call() * 1e6);
  return x.slowdown() > 0 ? Format("{}, {:.2f} times the failing call's", time, x.slowdown())
                          : time + "; the failing call cannot be timed";
}

Facts FindingsFacts(const pb::Findings& findings) {
  Facts facts;
  if (findings.has_algorithms()) AddAlgorithms(findings, facts);
  AddWorkspace(findings, facts);
  AddProbes(findings, facts);
  for (const std::string& what : findings.not_tried()) facts.emplace_back("Not tried", what);
  facts.emplace_back(
      "Search", Format("{} in {:.1f} s", Count(findings.trials(), "trial"), findings.seconds()));
  return facts;
}

}  // namespace gemmrepro
