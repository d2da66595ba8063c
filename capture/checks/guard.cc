#include "capture/checks/guard.h"

#include <algorithm>
#include <map>

#include "core/case/edits.h"
#include "core/case/lt_matmul.h"

namespace gemmrepro {
namespace {

constexpr int kChoicesOfHeuristic = 16;
// Of each algorithm id, once the heuristic's choices have all failed.
constexpr size_t kListedOfEachId = 6;

bool IsGrave(const KnownBug& bug) {
  return std::ranges::any_of(
      bug.results, [](Result x) { return IsOneOf(x, Result::kDeviceFault, Result::kHang); });
}

// The pool of a classic handle is out of cuBLASLt's reach.
std::optional<Case> CaseToSteer(const Call& call) {
  std::optional<Case> lt = AsLtMatmul(CaseToTest(call));
  return lt && !call.workspace_set ? WithWorkspace(std::move(*lt), 0) : lt;
}

// Alignment beyond 16 bytes differs between ranks and runs, so it must not decide the order.
Call CallToAskAbout(Case lt) {
  const Call call = CallOf(lt);
  for (const Role role : kMatrixRoles) {
    if (call.pointers[role] && AlignmentOf(call.pointers[role].address) >= kVectorAlignment)
      lt = WithMisalignment(std::move(lt), role, kVectorAlignment);
  }
  return CallOf(lt);
}

// Spread over each id's kernels, and with no split-K.
std::vector<Candidate> ListedCandidates(const AlgorithmSpace& space) {
  // The later ids are mostly the faster ones.
  std::map<int32_t, std::vector<Config>, std::greater<>> by_id;
  for (const Config& config : ConfigsOf(space.List({.split_k = {1}})))
    by_id[config[Knob::id]].push_back(config);
  std::vector<Candidate> candidates;
  for (size_t turn = 0; turn < kListedOfEachId; ++turn) {
    for (const auto& [id, configs] : by_id) {
      if (const auto built = space.Build(configs[turn * configs.size() / kListedOfEachId]))
        candidates.push_back(*built);
    }
  }
  return candidates;
}

}  // namespace

int Replacement::Launch(const Cublas& cublas, Queue queue, const Call& real,
                        const Arguments& arguments) const {
  if (IsLt(real.entry)) {
    Arguments steered = arguments;
    steered.Set(Arg::kAlgo, call.algorithm.bytes.data());
    return Invoke(real.entry, cublas.entries[real.entry], steered);
  }
  Handles own = handles;
  return Launcher(cublas, queue, own).Launch(For(real));
}

Call Replacement::For(const Call& real) const {
  Call steered = real;
  static_cast<CallSpec&>(steered) = call;
  steered.alpha = real.alpha;
  steered.beta = real.beta;
  return steered;
}

Guard::Guard(TestBench& bench, const Options& options, const Call& call,
             std::vector<Config> rejected)
    : bench_(bench), call_(call), rejected_(std::move(rejected)) {
  const int version = bench.launcher().cublas().version;
  const int capability = bench.context().capability;
  bugs_ = KnownBugsOf(version, capability);
  std::erase_if(bugs_, [](const KnownBug* bug) { return !bug->algorithm || bug->fits == nullptr; });
  if (!options.rules) return;
  for (const GuardRule& rule : *options.rules) {
    if (!rule.AppliesTo(call, capability, version)) continue;
    if (!rule.is_only_choice)
      rules_.push_back(&rule);
    else if (holding_rule_ == nullptr)
      holding_rule_ = &rule;
  }
}

const KnownBug* Guard::BugOf(const Config& config, bool only_grave) const {
  const auto found = std::ranges::find_if(bugs_, [&](const KnownBug* bug) {
    return bug->algorithm == config[Knob::id] && (!only_grave || IsGrave(*bug)) &&
           AnyPart(call_, [&](const Call& part) { return bug->fits(part, {.algorithm = config}); });
  });
  return found != bugs_.end() ? *found : nullptr;
}

// Where the call names none, cuBLAS asks the same heuristic.
std::optional<Config> Guard::ExpectedAlgorithm() {
  if (call_.algorithm.present) return call_.algorithm.config;
  const std::optional<Case> lt = AsLtMatmul(CaseToTest(call_));
  if (!lt) return std::nullopt;
  try {
    const auto choice = AlgorithmSpace(bench_.launcher(), CallOf(*lt)).Suggest(kAnyReduction);
    return choice ? std::optional(choice->algorithm.config) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string Guard::WhyNotToRun() {
  for (const GuardRule* rule : rules_) {
    // A classic call need not run what the heuristic says, so a rule that has a cure for it holds.
    const bool holds_anyway = !IsLt(call_.entry) && rule->prefer;
    const std::optional<Config> expected = holds_anyway ? std::nullopt : ExpectedAlgorithm();
    if (!expected || rule->Avoids(*expected)) return Format("the rule on line {}", rule->line);
  }
  const bool may_have_bug = std::ranges::any_of(bugs_, [&](const KnownBug* bug) {
    Config config{};
    config[Knob::id] = bug->algorithm.value_or(0);
    return BugOf(config, true) != nullptr;
  });
  const std::optional<Config> config = may_have_bug ? ExpectedAlgorithm() : std::nullopt;
  const KnownBug* bug = config ? BugOf(*config, true) : nullptr;
  return bug != nullptr ? Format("NVIDIA's bug {} ({})", bug->id, bug->summary) : "";
}

std::string Guard::WhyItIsWrong() {
  const std::optional<Config> config = bugs_.empty() ? std::nullopt : ExpectedAlgorithm();
  const KnownBug* bug = config ? BugOf(*config, false) : nullptr;
  return bug != nullptr ? Format("NVIDIA's bug {} ({})", bug->id, bug->summary) : "";
}

bool Guard::IsAllowed(const Candidate& candidate, const Case& lt) const {
  const Config& config = candidate.algorithm.config;
  const bool fits_workspace =
      candidate.workspace_needed == 0 ||
      AmpleWorkspaceFor(candidate.workspace_needed) <= lt.call().workspace_bytes;
  const bool has_narrow_output =
      InfoOf(call_.matrices[Role::d].type).real != AccumulatorType(call_[Setting::compute_type]);
  const bool loses_precision = config[Knob::split_k] > 1 &&
                               reduction::IsNarrow(config[Knob::reduction]) && has_narrow_output;
  const bool is_own = call_.algorithm.present && config == call_.algorithm.config;
  return fits_workspace && !loses_precision && !is_own &&
         std::ranges::count(rejected_, config) == 0 && BugOf(config, false) == nullptr &&
         std::ranges::none_of(rules_, [&](const GuardRule* rule) { return rule->Avoids(config); });
}

// What the rules prefer, the heuristic's choices, and those again with no split-K.
std::vector<Candidate> Guard::LikelyCandidates(const AlgorithmSpace& space, const Case& lt) const {
  std::vector<Candidate> candidates;
  const auto add = [&](const Config& config) {
    if (const std::optional<Candidate> built = space.Build(config)) candidates.push_back(*built);
  };
  for (const GuardRule* rule : rules_) {
    if (rule->prefer) add(*rule->prefer);
  }
  const std::vector<Candidate> choices =
      space.Choices(reduction::kComputeType, lt.call().workspace_bytes, kChoicesOfHeuristic);
  candidates.insert(candidates.end(), choices.begin(), choices.end());
  for (const Candidate& choice : choices) {
    Config whole = choice.algorithm.config;
    whole[Knob::split_k] = 1;
    whole[Knob::reduction] = reduction::kNone;
    add(whole);
  }
  return candidates;
}

std::optional<Replacement> Guard::FirstToPass(const std::vector<Candidate>& candidates, Case lt,
                                              int runs, bool may_go_untested) {
  for (const Candidate& candidate : candidates) {
    if (faulted_ || !IsAllowed(candidate, lt) || !tried_.insert(candidate.algorithm.config).second)
      continue;
    lt.subject().call.algorithm = candidate.algorithm;
    TestResult result = bench_.Test(lt);
    for (int run = 1; run < runs && result.kind == TestResult::kPassed; ++run)
      result = bench_.Test(lt);
    if (result.kind == TestResult::kFaulted) faulted_ = {lt.call()};
    const bool was_not_run =
        result.kind == TestResult::kNoRoom ||
        (result.kind == TestResult::kUntestable && result.run.status == status::kSuccess);
    if (result.kind == TestResult::kPassed || (was_not_run && may_go_untested))
      return Replacement{
          lt.call(), {.lt = bench_.launcher().HandleFor(Entry::cublasLtMatmul)}, !was_not_run};
  }
  return std::nullopt;
}

std::optional<Replacement> Guard::FindReplacement(int runs, bool may_go_untested) {
  const std::optional<Case> lt = CaseToSteer(call_);
  if (!lt) return std::nullopt;
  try {
    const AlgorithmSpace space(bench_.launcher(), CallToAskAbout(*lt));
    std::optional<Replacement> found =
        FirstToPass(LikelyCandidates(space, *lt), *lt, runs, may_go_untested);
    return found || faulted_ ? found
                             : FirstToPass(ListedCandidates(space), *lt, runs, may_go_untested);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Replacement> Guard::TryHeldAlgorithm() {
  const std::optional<Case> lt = CaseToSteer(call_);
  if (!lt || holding_rule_ == nullptr || !holding_rule_->prefer) return std::nullopt;
  try {
    const std::optional<Candidate> held =
        AlgorithmSpace(bench_.launcher(), CallToAskAbout(*lt)).Build(*holding_rule_->prefer);
    return held ? FirstToPass({*held}, *lt, 1, true) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace gemmrepro
