#include "replay/worker/surveyor.h"

#include <algorithm>

#include "core/case/edits.h"
#include "core/run/algorithm_space.h"
#include "replay/worker/outcome_of_run.h"

namespace gemmrepro {
namespace {

constexpr int64_t kLeastSurveyMemory = 32 * kMiB;
// Mapped after the last operand, so that a read past it is as harmless as one past the others.
constexpr int64_t kSlackOfSurvey = 2 * kMiB;

// A sample of the configurations that fit the call's workspace.
std::vector<SurveyRun> OtherRuns(const AlgorithmSpace& space, const Call& call, int count) {
  const uint64_t seed = SignatureOf(call);
  ListingScope scope{.split_k = {1}, .cluster_shapes = {0}};
  constexpr int kMostSplits = 64;
  for (uint64_t i = 0; i < 2; ++i)
    scope.AddCount(static_cast<int>(std::min<int64_t>(2 + Mix(seed + i) % kMostSplits, call.k())));
  std::vector<Config> configs = ConfigsOf(space.List(scope));
  std::vector<SurveyRun> runs;
  while (!configs.empty() && std::ssize(runs) < count) {
    std::swap(configs[Mix(seed + configs.size()) % configs.size()], configs.back());
    const std::optional<Candidate> built = space.Build(configs.back());
    configs.pop_back();
    if (built && (built->workspace_needed == 0 ||
                  AmpleWorkspaceFor(built->workspace_needed) <= call.workspace_bytes))
      runs.push_back({built->algorithm});
  }
  return runs;
}

}  // namespace

Surveyor::Surveyor(const Driver& cuda, const Cublas& cublas, const Kernels* kernels,
                   std::function<void(Phase)> enter)
    : kernels_(kernels), enter_(std::move(enter)), launcher_(cublas, NewQueue(cuda), handles_) {
  results_.Pin(cuda);
}

void Surveyor::CreateHandle(Entry entry) {
  enter_(Phase::kCreatingHandle);
  launcher_.HandleFor(entry);
  enter_(Phase::kOwnWork);
}

void Surveyor::WarmUp() {
  try {
    CreateHandle(Entry::cublasGemmEx);
    CreateHandle(Entry::cublasLtMatmul);
    MakeRoom(kLeastSurveyMemory);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the call that needs it will say so.
  }
}

void Surveyor::MakeRoom(int64_t bytes) {
  if (runner_ && memory_->size() >= Plus(bytes, kSlackOfSurvey)) return;
  runner_.reset();
  // With some to spare, since the calls of a sweep keep growing.
  const int64_t wanted = std::max(Plus(bytes, bytes / 4), kLeastSurveyMemory) + kSlackOfSurvey;
  memory_.emplace(launcher_.queue().cuda, wanted);
  arena_.emplace(memory_->begin(), memory_->size() - kSlackOfSurvey);
  runner_.emplace(launcher_, &*arena_, Runner::WorkspaceIn::kOwnMemory);
}

std::vector<SurveyRun> Surveyor::RunsToMake(const SurveyedCall& surveyed, const Call& call) {
  if (surveyed.offers == 0) return {{call.algorithm}};
  const AlgorithmSpace space(launcher_, call);
  std::vector<SurveyRun> runs;
  enter_(Phase::kInCublas);
  for (const Candidate& offer : space.Choices(kAnyReduction, call.workspace_bytes, surveyed.offers))
    runs.push_back({offer.algorithm, static_cast<int>(runs.size()) + 1});
  enter_(Phase::kOwnWork);
  // The heuristic may have found nothing because the context has faulted.
  if (runs.empty()) launcher_.queue().Wait();
  if (surveyed.others > 0 && !runs.empty())
    std::ranges::move(OtherRuns(space, call, surveyed.others), std::back_inserter(runs));
  return runs;
}

RunResult Surveyor::Run(const SurveyedCall& surveyed, const Algorithm& algorithm) {
  Case subject = surveyed.subject;
  subject.subject().call.algorithm = algorithm;
  RunSupport support{.kernels = kernels_,
                     .pinned = reinterpret_cast<CheckResults*>(results_.data()),
                     .explain = false};
  support.in_cublas = [&](bool inside) { enter_(inside ? Phase::kInCublas : Phase::kOwnWork); };
  const RunResult result = runner_->Run(subject, {.coverage = surveyed.coverage}, support);
  if (IsSticky(result.cuda_error))
    throw CudaError(static_cast<CUresult>(result.cuda_error), "running a call");
  return result;
}

CallSurvey Surveyor::Survey(const SurveyRequest& request, int index,
                            const std::function<void(const SurveyRun&)>& announce) {
  const SurveyedCall& surveyed = request.calls[index];
  const Call call = CallOf(WithKnownScalars(surveyed.subject));
  const Traits traits = TraitsOfArguments(call);
  CallSurvey survey{.call = index};
  try {
    CreateHandle(call.entry);
    MakeRoom(
        Plus(Stage::BytesFor(call) - call.workspace_bytes, Inspector::BytesFor(PartsOf(call))));
    if (surveyed.offers > 0) announce({});
    for (SurveyRun run : RunsToMake(surveyed, call)) {
      const Profile profile = ProfileOf(call, traits, run.algorithm);
      if (std::ranges::none_of(request.avoided,
                               [&](const Region& x) { return x.Holds(profile); })) {
        announce(run);
        const RunResult result = Run(surveyed, run.algorithm);
        run.result = status::IsRefusal(result.status) ? Result::kRejected : result.result();
        if (result.status == status::kAllocFailed) run.result = Result::kImpossible;
        if (IsFailure(run.result)) StoreRun(result, survey.failures.emplace_back());
      }
      survey.runs.push_back(run);
    }
    if (survey.runs.empty()) survey.runs.push_back({.result = Result::kRejected});
  } catch (const Error&) {
    enter_(Phase::kOwnWork);
    if (runner_) runner_->Clear();
    launcher_.queue().Wait();
    survey.runs.push_back({.result = Result::kImpossible});
  }
  return survey;
}

}  // namespace gemmrepro
