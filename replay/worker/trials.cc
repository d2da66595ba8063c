#include "replay/worker/trials.h"

#include <algorithm>
#include <filesystem>

#include "core/base/clock.h"
#include "proto/read/convert.h"
#include "proto/write/encode.h"
#include "replay/worker/fidelity.h"

namespace gemmrepro {
namespace {

// Below this many multiply-adds the host judges one trial faster than the kernels load.
constexpr int64_t kLeastTermsOnDevice = 1 << 19;
constexpr int64_t kMostWorkspaceToFit = kGiB;

CUstream NewStream(const Driver& cuda) {
  CUstream stream = nullptr;
  Check(cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "creating a stream");
  return stream;
}

void SetWorkspace(Call& call, int64_t bytes) {
  call.workspace_set = true;
  call.workspace_bytes = bytes;
  Pointer& workspace = call.pointers[Role::workspace];
  workspace = {.address = MadeUpAddress(Role::workspace, workspace.address % 256)};
}

void SetOverrun(const RedZone& zone, pb::Outcome& outcome) {
  constexpr std::array<std::string_view, 3> kWhere = {"before the start of", "past the end of",
                                                      "into the padding of"};
  outcome.set_result(pb::RESULT_OVERRUN);
  outcome.set_operand(std::string(InfoOf(zone.role).name));
  outcome.set_reason(Format("it wrote {} {}", kWhere.at(zone.side), InfoOf(zone.role).label));
}

void SetResult(const Call& call, const RunResult& result, pb::Outcome& outcome) {
  outcome.set_status(result.status);
  outcome.set_cuda_error(result.cuda_error);
  outcome.set_seconds_per_call(result.seconds_per_call);
  if (result.algorithm.present) *outcome.mutable_algorithm() = ToMessage(result.algorithm);
  const std::optional<Role> flawed = FirstOutOfBounds(call);
  if (flawed) outcome.set_operand(std::string(InfoOf(*flawed).name));
  if (result.cuda_error != 0 &&
      (IsSticky(result.cuda_error) || result.status == status::kSuccess)) {
    outcome.set_result(pb::RESULT_DEVICE_FAULT);
  } else if (result.status != status::kSuccess) {
    outcome.set_result(pb::RESULT_BAD_STATUS);
  } else if (result.overrun) {
    SetOverrun(*result.overrun, outcome);
  } else if (flawed && *flawed != Role::workspace &&
             call.pointers[*flawed].memory != Memory::kNotCuda) {
    outcome.set_result(pb::RESULT_OVERRUN);
    outcome.set_reason(Format("{} reaches past its allocation, though not far enough to fault here",
                              InfoOf(*flawed).label));
  } else if (!result.not_judged.empty()) {
    outcome.set_result(pb::RESULT_NOT_JUDGED);
    outcome.set_reason(result.not_judged);
  } else {
    SetJudgement(result.judgement, outcome);
  }
}

}  // namespace

void SetJudgement(const Judgement& judgement, pb::Outcome& outcome) {
  *outcome.mutable_judgement() = Parsed<pb::Judgement>(EncodeJudgement(judgement));
  outcome.set_checksum(judgement.checksum);
  outcome.set_result(pb::RESULT_PASSED);
  if (judgement.wrong + judgement.unwritten > 0) {
    outcome.set_result(pb::RESULT_WRONG_RESULT);
  } else if (judgement.non_finite > 0 || (judgement.overflowed > 0 && !judgement.generated)) {
    outcome.set_result(pb::RESULT_NON_FINITE);
  } else if (judgement.elements > 0 && judgement.unjudged >= judgement.elements) {
    outcome.set_result(pb::RESULT_NOT_JUDGED);
    outcome.set_reason("every element has an input that is NaN or Inf");
  }
}

Trials::Trials(const Driver& cuda, const Cublas& cublas, int capability,
               std::function<void(Phase)> enter)
    : cuda_(cuda),
      cublas_(cublas),
      capability_(capability),
      enter_(std::move(enter)),
      launcher_(cublas, {cuda, NewStream(cuda)}, handles_),
      runner_(launcher_) {}

void Trials::CreateHandle(Entry entry) {
  enter_(Phase::kCreatingHandle);
  launcher_.HandleFor(entry);
  enter_(Phase::kOwnWork);
}

void Trials::WarmUp() {
  try {
    kernels_ = Kernels::Load(cuda_);
    CreateHandle(Entry::cublasGemmEx);
    CreateHandle(Entry::cublasLtMatmul);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the trial that needs it will say so.
  }
}

const Kernels* Trials::KernelsFor(const pb::Batch& batch, const Call& call) {
  if (!kernels_ && (TermsOf(call) >= kLeastTermsOnDevice || !batch.thorough()))
    kernels_ = Kernels::Load(cuda_);
  return kernels_ ? kernels_->get() : nullptr;
}

const AlgorithmSpace& Trials::SpaceOf(const Call& call) {
  return space_ ? *space_ : space_.emplace(launcher_, call);
}

void Trials::RestoreAlgorithm(const pb::Batch& batch, Call& call, pb::Outcome& outcome) {
  const bool same_stack =
      batch.recorded_version() == cublas_.version && batch.recorded_capability() == capability_;
  // The bytes are opaque: they run only if they are the algorithm that the bundle shows.
  if (call.algorithm.has_bytes && same_stack &&
      ReadAlgorithm(cublas_, call.algorithm.bytes.data()).config == call.algorithm.config)
    return;
  const AlgorithmSpace& space = SpaceOf(call);
  const Config config = call.algorithm.config;
  const std::optional<Candidate> rebuilt = space.Build(config);
  const std::optional<Algorithm> unchecked =
      same_stack ? space.BuildUnchecked(config) : std::nullopt;
  if (unchecked || (rebuilt && rebuilt->workspace_needed <= call.workspace_bytes)) {
    call.algorithm = unchecked ? *unchecked : rebuilt->algorithm;
    if (outcome.fidelity() == pb::FIDELITY_SAME) outcome.set_fidelity(pb::FIDELITY_REBUILT);
    return;
  }
  call.algorithm =
      space.Suggest(InfoOf(Setting::reduction_mask).fallback).value_or(Candidate{}).algorithm;
  Substitute(
      Format("cuBLAS chose the algorithm, because the recorded one (id {}) does not run here",
             config[Knob::id]),
      outcome);
}

// False if there is none to run, with the outcome set.
bool Trials::ChooseAlgorithm(const pb::Batch& batch, const pb::Trial& trial, Call& call,
                             pb::Outcome& outcome) {
  if (!trial.has_algorithm() && !batch.has_heuristic_mask()) {
    if (call.algorithm.present) RestoreAlgorithm(batch, call, outcome);
    return true;
  }
  if (!trial.has_algorithm()) space_.reset();
  const std::optional<Candidate> choice =
      trial.has_algorithm() ? SpaceOf(call).Build(ToAlgorithm(trial.algorithm()).config)
                            : SpaceOf(call).Suggest(batch.heuristic_mask());
  const int64_t room = batch.keep_workspace() ? 0 : kMostWorkspaceToFit;
  if (!choice || choice->workspace_needed > std::max(call.workspace_bytes, room)) {
    outcome.set_result(trial.has_algorithm() ? pb::RESULT_REJECTED : pb::RESULT_NO_ALGORITHM);
    return false;
  }
  call.algorithm = choice->algorithm;
  outcome.set_workspace_needed(choice->workspace_needed);
  if (trial.has_algorithm() && !trial.has_workspace_bytes() && !batch.keep_workspace() &&
      choice->workspace_needed > 0) {
    SetWorkspace(call,
                 std::max(call.workspace_bytes, RoundUp(choice->workspace_needed, 256) + 256));
  }
  return true;
}

void Trials::Multiply(const pb::Batch& batch, const Call& call, pb::Outcome& outcome) {
  RunOptions options{.coverage = batch.rough()      ? Coverage::kRough
                                 : batch.thorough() ? Coverage::kEveryProduct
                                                    : Coverage::kEveryIndex,
                     .kernels = KernelsFor(batch, call),
                     .explain = batch.thorough(),
                     .timed = batch.timed()};
  for (const std::string& name : batch.roomy())
    options.roomy[FindRole(name).value_or(Role::a)] = true;
  if (!batch.operands().empty()) {
    options.stored = operands_->InputsFor(call);
    if (options.stored == nullptr)
      throw Impossible("the stored operands do not fit the changed call");
  }
  options.in_cublas = [&](bool inside) { enter_(inside ? Phase::kInCublas : Phase::kOwnWork); };
  std::optional<AlgorithmLog> log;
  if ((batch.observe() || options.stored != nullptr) && !call.algorithm.present) {
    log.emplace(cublas_);
    options.observe = [&] {
      log.reset();
      outcome.set_workspace_needed(AlgorithmLog::Last().workspace_needed);
      return AlgorithmLog::Last().algorithm;
    };
  }
  SetResult(call, runner_.Run(call, options), outcome);
}

void Trials::RunOne(const pb::Batch& batch, const pb::Trial& trial, Call call,
                    pb::Outcome& outcome) {
  outcome.set_fidelity(pb::FIDELITY_SAME);
  Adapt(cublas_, capability_, batch, call, outcome);
  CreateHandle(call.entry);
  outcome.set_result(pb::RESULT_PASSED);
  if (FormOf(call.entry) == Form::kCreate) return;
  if (FormOf(call.entry) == Form::kLtHeuristic) {
    std::vector<HeuristicResult> results;
    enter_(Phase::kInCublas);
    outcome.set_status(launcher_.Query(call, results));
    if (results.empty())
      outcome.set_result(outcome.status() != status::kSuccess ? pb::RESULT_BAD_STATUS
                                                              : pb::RESULT_NO_ALGORITHM);
    return;
  }
  if (trial.has_workspace_bytes()) SetWorkspace(call, trial.workspace_bytes());
  if (!IsLt(call.entry) || ChooseAlgorithm(batch, trial, call, outcome))
    Multiply(batch, call, outcome);
}

void Trials::Run(const pb::Batch& batch, const std::function<int()>& next,
                 const std::function<void(int, pb::Outcome)>& take) {
  const Call call = ToCall(batch.call());
  space_.reset();
  std::error_code ignored;
  const bool loaded =
      source_ &&
      std::filesystem::equivalent(
          batch.operands(), Format("/proc/self/fd/{}", source_->file().descriptor()), ignored);
  if (!batch.operands().empty() && !loaded) {
    runner_.Clear();
    source_.reset();
    operands_.reset();
    Bundle source = Bundle::Open(batch.operands());
    operands_ = std::make_unique<StoredOperands>(source);
    source_ = std::move(source);
  }
  for (int index = next(); index < batch.trials_size(); index = next()) {
    const pb::Trial& trial = batch.trials(index);
    pb::Outcome outcome;
    const double start = Now();
    try {
      RunOne(batch, trial, call, outcome);
    } catch (const NoHandle& error) {
      if (FormOf(call.entry) != Form::kCreate)
        SetImpossible(error.what(), outcome);
      else
        outcome.set_result(pb::RESULT_BAD_STATUS);
      outcome.set_status(error.status());
    } catch (const CudaError& error) {
      SetImpossible(error.what(), outcome);
      outcome.set_cuda_error(error.code());
      runner_.Clear();
    } catch (const Error& error) {
      SetImpossible(error.what(), outcome);
    }
    enter_(Phase::kOwnWork);
    outcome.set_seconds(Now() - start);
    const bool dead = IsSticky(outcome.cuda_error());
    take(index, std::move(outcome));
    if (dead) return;
  }
}

pb::Listing Trials::List(const pb::ListRequest& request) {
  try {
    CreateHandle(Entry::cublasLtMatmul);
    return AlgorithmSpace(launcher_, ToCall(request.call())).List(request);
  } catch (const Error& error) {
    pb::Listing listing;
    listing.set_impossible(error.what());
    return listing;
  }
}

}  // namespace gemmrepro
