#include "capture/checks/verifier.h"

#include <algorithm>
#include <utility>

#include "core/run/runner.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {
namespace {

constexpr size_t kMostCallsRemembered = 100'000;
// An error this many times its bound is reported even if exact data does not show it again.
constexpr double kGrossExcess = 8;
// A longer pause between calls earns no more budget, or an idle hour would buy a burst of checks.
constexpr double kLongestGapSeconds = 0.01;

std::optional<Judgement> RunWithExactData(Runner& runner, const Kernels* kernels,
                                          const Case& subject) {
  try {
    TrialOptions options{.coverage = Coverage::kEveryIndex};
    // An overrun that the program's own memory absorbs must not become a fault here.
    options.slack_after.fill(true);
    const RunResult result = runner.Run(subject, options, {.kernels = kernels});
    return result.judgement.passes > 0 ? std::optional(result.judgement) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

bool Verifier::EarnBudget(double budget) {
  const double now = Now();
  busy_seconds_ += std::min(now - std::exchange(last_call_, now), kLongestGapSeconds);
  return budget >= 1 || spent_on_repeats_ < budget * busy_seconds_;
}

bool Verifier::HasBudget(double budget) {
  const std::lock_guard lock(mutex_);
  return EarnBudget(budget);
}

Verifier::Turn Verifier::Decide(uint64_t signature, double budget) {
  const std::lock_guard lock(mutex_);
  const bool has_budget = EarnBudget(budget);
  if (states_.size() >= kMostCallsRemembered) states_.clear();
  if (states_.emplace(signature, CallState::kChecked).second) return Turn::kFirst;
  return has_budget ? Turn::kRepeat : Turn::kSkip;
}

void Verifier::Account(Turn turn, double seconds, bool judged) {
  const std::lock_guard lock(mutex_);
  if (turn == Turn::kRepeat) spent_on_repeats_ += seconds;
  last_call_ = Now();
  if (judged) counters_.Add(Counter::kVerified);
  if (!judged && turn == Turn::kFirst) counters_.Add(Counter::kUnjudged);
}

std::optional<Incident> Verifier::Confirm(Launcher& launcher, const Kernels* kernels,
                                          const Call& call, uint64_t signature,
                                          const Judgement& seen) {
  if (seen.bad() == 0 && seen.doubtful == 0) return std::nullopt;
  const bool gross = seen.unwritten + seen.non_finite > 0 || seen.worst_excess > kGrossExcess;
  std::unique_lock lock(mutex_);
  if (states_[signature] == CallState::kCleared && !gross) return std::nullopt;
  Incident incident{.trigger = field::Trigger::TRIGGER_WRONG_RESULT, .judgement = seen};
  // A repeat is only counted.
  if (states_[signature] == CallState::kReported) return incident;
  lock.unlock();
  Runner runner(launcher);
  incident.confirmation = RunWithExactData(runner, kernels, CaseOf(call));
  const bool confirmed = incident.confirmation && IsFailure(ResultOf(*incident.confirmation));
  if (confirmed) {
    incident.steadiness = MeasureSteadiness(CaseOf(call), [&](const Case& subject) {
      const std::optional<Judgement> judgement = RunWithExactData(runner, kernels, subject);
      return judgement ? std::optional(IsFailure(ResultOf(*judgement))) : std::nullopt;
    });
  } else {
    incident.notes.emplace_back(
        incident.confirmation
            ? "The same call was right when it was made again with generated data: the error "
              "depends on the data, or on other work on the GPU."
            : "The call could not be made again in the program to confirm the error.");
  }
  lock.lock();
  states_[signature] = confirmed || gross ? CallState::kReported : CallState::kCleared;
  return confirmed || gross ? std::optional(std::move(incident)) : std::nullopt;
}

}  // namespace gemmrepro
