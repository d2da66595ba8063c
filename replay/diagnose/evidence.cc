#include "replay/diagnose/evidence.h"

#include <algorithm>
#include <csignal>

#include "core/call/placement.h"
#include "proto/read/convert.h"
#include "proto/read/manifest.h"

namespace gemmrepro {
namespace {

// For a bundle that does not say who launched it.
bool LooksLikeGemmKernel(std::string_view kernel) {
  return std::ranges::any_of(std::array{"gemm", "gemv", "nvjet", "cutlass", "cublas", "splitK",
                                        "xmma", "dot_kernel", "reduce_1Block"},
                             [&](const char* part) { return Contains(kernel, part); });
}

// A call that is invalid by rule has not been seen to do anything.
bool WasSeen(const pb::Outcome& outcome) {
  return IsDecided(outcome) && outcome.result() != pb::RESULT_INVALID;
}

}  // namespace

Evidence::Evidence(const pb::Manifest& of_bundle, const TrialResults& results)
    : manifest(of_bundle),
      trials(results),
      event(trials.EventIn(manifest)),
      call(CallOf(ReadStep(manifest, event))),
      observed(manifest.events(event).observed()),
      gpu(GpuOf(manifest.environment(), observed.device())),
      violations(CheckCall(call, RuleContextOf(manifest, event, trials.OutcomeOrNotRun()))),
      findings(trials.findings ? *trials.findings : manifest.findings()) {
  const bool findings_are_of_it = event == static_cast<int>(manifest.subject());
  if (WasSeen(trials.OutcomeOrNotRun())) {
    replayed_ = &trials.OutcomeOrNotRun();
    only_judged_ = trials.lacks_gpu();
  } else if (findings_are_of_it && WasSeen(findings.baseline())) {
    replayed_ = &findings.baseline();
  }
}

bool Evidence::FailedAlone() const {
  return only_judged_ ? Failed(findings.baseline()) : FailedWhenReplayed() && !FailedInSequence();
}

bool Evidence::FailedAgainInProgram() const { return HasBadElements(observed.confirmation()); }

bool Evidence::MetAnotherFailure() const {
  if (!FailedWhenRecorded() || !FailedWhenReplayed() || only_judged_) return false;
  const pb::Outcome& now = *replayed_;
  const bool harms_memory = now.result() == pb::RESULT_OVERRUN;
  switch (manifest.trigger()) {
    case pb::TRIGGER_DEVICE_FAULT:
      return !harms_memory &&
             (!IsSticky(now.cuda_error()) ||
              (now.cuda_error() == cuda_error::kAssert) != (Fault() == cuda_error::kAssert));
    case pb::TRIGGER_PROCESS_DEATH:
      // The program may have given up on a status or a result that the log does not show.
      if (IsFromLog() && IsOneOf(manifest.process().signal(), 0, SIGABRT)) return false;
      [[fallthrough]];
    case pb::TRIGGER_HANG:
      return !harms_memory && !KillsWorker(now);
    case pb::TRIGGER_WRONG_RESULT:
    case pb::TRIGGER_NON_FINITE_OUTPUT:
      return !harms_memory &&
             !IsOneOf(now.result(), pb::RESULT_WRONG_RESULT, pb::RESULT_NON_FINITE);
    case pb::TRIGGER_RACE:
      return FailedAlone();
    case pb::TRIGGER_NON_FINITE_INPUT:
    case pb::TRIGGER_MISTAKE:
      return false;
    default:
      break;
  }
  if (manifest.trigger() == pb::TRIGGER_NO_ALGORITHM || status::IsRefusal(observed.status()) ||
      WasRefusedInLog())
    return !IsRefusal(now);
  // An error at the launch may have been a refusal or a fault.
  if (IsFromLog()) return !IsOneOf(now.result(), pb::RESULT_BAD_STATUS, pb::RESULT_DEVICE_FAULT);
  // Which status a fault gives depends on when cuBLAS notices it.
  return IsRefusal(now) || !IsOneOf(now.result(), pb::RESULT_BAD_STATUS, pb::RESULT_DEVICE_FAULT);
}

const pb::Steadiness& Evidence::steadiness() const {
  if (!FailedAlone()) return observed.steadiness();
  return trials.steadiness ? *trials.steadiness : findings.steadiness();
}

bool Evidence::RanOnAShare() const {
  const auto has_a_share = [](const pb::Event& x) { return x.observed().sm_share() > 0; };
  const std::optional<std::string> percentage = Variable("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
  if (!gpu.mps() || !percentage || percentage == "100")
    return std::ranges::any_of(manifest.events(), has_a_share);
  // A worker gets the variable, which counts only under MPS.
  return !trials.machine || !GpuOf(trials.machine->environment(), 0).mps();
}

bool Evidence::MayUseHostMemory() const {
  return gpu.reads_host_memory() && UsesHostMemory(call) && !WasFreed(*FirstOutOfBounds(call));
}

const std::string& Evidence::LoggedReason() const {
  const bool replay_speaks = observed.logged_reason().empty() && replayed_ != nullptr;
  return replay_speaks ? replayed_->logged_reason() : observed.logged_reason();
}

std::optional<std::string> Evidence::Variable(std::string_view name) const {
  const auto& variables = manifest.environment().variables();
  const auto found = std::ranges::find(variables, name, &pb::Pair::name);
  return found != variables.end() ? std::optional(found->value()) : std::nullopt;
}

bool Evidence::HasUnjudgedOutput() const { return !trials.outcome && StoresOutputs(manifest); }

int Evidence::Status() const {
  if (observed.status() != status::kSuccess || replayed_ == nullptr) return observed.status();
  return replayed_->status();
}

bool Evidence::Refused() const {
  return status::IsRefusal(Status()) || manifest.trigger() == pb::TRIGGER_NO_ALGORITHM ||
         WasRefusedInLog() ||
         (replayed_ != nullptr && replayed_->result() == pb::RESULT_NO_ALGORITHM);
}

bool Evidence::OutlivedItsRefusal() const {
  return IsOneOf(manifest.trigger(), pb::TRIGGER_DEVICE_FAULT, pb::TRIGGER_PROCESS_DEATH,
                 pb::TRIGGER_HANG) &&
         status::IsRefusal(observed.status()) && !observed.in_flight() &&
         observed.error_before() == 0 && observed.error_after() == 0;
}

int Evidence::Fault() const {
  return std::max(
      {manifest.process().cuda_error(), observed.error_before(), observed.error_after()});
}

const pb::Launch* Evidence::Culprit() const {
  const pb::Launches& launches = manifest.launches();
  return launches.exact() && launches.suspects_size() == 1 ? &launches.suspects(0) : nullptr;
}

bool Evidence::NamesAnotherKindOfKernel() const {
  if (const pb::Launch* culprit = Culprit()) return culprit->by() == pb::ISSUER_PROGRAM;
  const std::string& kernel = manifest.process().faulting_kernel();
  bool was_launched = false;
  for (const pb::Launch& launch : manifest.launches().suspects()) {
    if (kernel.empty() || launch.kernel() != kernel) continue;
    if (launch.by() != pb::ISSUER_PROGRAM) return false;
    was_launched = true;
  }
  if (was_launched) return true;
  return !kernel.empty() && !LooksLikeGemmKernel(kernel);
}

const pb::Probe* Evidence::AlignmentCure() const {
  const pb::Probe* cure = Cure(Axis::kAlignment);
  return cure != nullptr ? cure : Cure(Axis::kElementAlignment);
}

bool Evidence::WasFreed(Role role) const {
  if (FindRole(observed.freed().role()) == role) return !observed.freed().after_call();
  const Case calls = ReadCase(manifest);
  const Operand operand = calls.steps[event].operands[role];
  return operand && calls.buffer(operand.buffer).freed_before_step.value_or(event + 1) <= event;
}

const pb::Probe* Evidence::Cure(Axis axis) const {
  if (!FailedWhenReplayed()) return nullptr;
  for (const pb::Probe& probe : findings.probes()) {
    if (FindAxis(probe.axis()) == axis && Passed(probe.outcome())) return &probe;
  }
  return nullptr;
}

const Violation* Evidence::FirstViolation(Violation::Kind kind) const {
  const auto found = std::ranges::find(violations, kind, &Violation::kind);
  return found != violations.end() ? &*found : nullptr;
}

}  // namespace gemmrepro
