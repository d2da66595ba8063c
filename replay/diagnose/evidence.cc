#include "replay/diagnose/evidence.h"

#include <algorithm>

#include "proto/read/manifest.h"

namespace gemmrepro {
namespace {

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
  return only_judged_ ? Failed(findings.baseline()) : FailedWhenReplayed();
}

bool Evidence::FailedAgainInProgram() const {
  return observed.confirmation().wrong() > 0 || observed.confirmation().unwritten() > 0;
}

int Evidence::Status() const {
  if (observed.status() != status::kSuccess || replayed_ == nullptr) return observed.status();
  return replayed_->status();
}

bool Evidence::Refused() const {
  return IsOneOf(Status(), status::kNotSupported, status::kInvalidValue, status::kArchMismatch) ||
         manifest.trigger() == pb::TRIGGER_NO_ALGORITHM ||
         (replayed_ != nullptr && replayed_->result() == pb::RESULT_NO_ALGORITHM);
}

int Evidence::Fault() const {
  return std::max(
      {manifest.process().cuda_error(), observed.error_before(), observed.error_after()});
}

bool Evidence::WasFreed(Role role) const {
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
