#include "capture/checks/verifier.h"

#include "proto/bundle_fields.h"

namespace gemmrepro {
namespace {

constexpr size_t kMostCallsRemembered = 100'000;
// An error this many times its bound is reported even if exact data does not show it again.
constexpr double kGrossExcess = 8;

}  // namespace

std::optional<Incident> Verifier::Confirm(const Event& event, const Judgement& seen,
                                          const Options& options, const WithBench& with_bench) {
  if (seen.bad() == 0 && seen.doubtful == 0) return std::nullopt;
  const bool is_gross = seen.unwritten + seen.non_finite > 0 || seen.worst_excess > kGrossExcess;
  const uint64_t signature = SignatureOf(event.call);
  std::unique_lock lock(mutex_);
  if (suspicions_.size() >= kMostCallsRemembered) suspicions_.clear();
  const Suspicion before = suspicions_[signature];
  lock.unlock();
  Incident incident{.trigger = field::Trigger::TRIGGER_WRONG_RESULT};
  if (before == Suspicion::kCleared && !is_gross) return std::nullopt;
  bool is_confirmed = before == Suspicion::kReported;  // A repeat is only counted.
  bool was_tried = false;
  if (!is_confirmed) {
    incident.notes = {"The call could not be made again in the program to confirm the error."};
    with_bench([&](TestBench& bench) {
      was_tried = true;
      if (!Guard(bench, options, event.call).WhyNotToRun().empty()) return;
      const Case subject = CaseToTest(event.call);
      const TestResult test = bench.Test(subject);
      is_confirmed = test.kind == TestResult::kFailed;
      if (is_confirmed) {
        incident = FailureOf(bench, subject, test);
        tested_.Revoke(bench, options, event);
      } else if (test.kind == TestResult::kPassed) {
        incident.confirmation = test.run.judgement;
        incident.notes = {
            "The same call was right when it was made again with generated data: the error "
            "depends on the data, or on other work on the GPU."};
      }
    });
  }
  incident.judgement = seen;
  lock.lock();
  if (is_confirmed || is_gross)
    suspicions_[signature] = Suspicion::kReported;
  else if (was_tried)
    suspicions_[signature] = Suspicion::kCleared;
  return is_confirmed || is_gross ? std::optional(std::move(incident)) : std::nullopt;
}

// Other bits prove nothing of a call whose order of summation varies.
std::optional<Rerun> Verifier::DifferenceIn(const PendingCheck& check,
                                            const WithBench& with_bench) {
  if (check.findings.differing == 0) return std::nullopt;
  const uint64_t signature = SignatureOf(check.event.call);
  std::optional<bool> repeats;
  std::unique_lock lock(mutex_);
  if (repeats_its_bits_.contains(signature)) repeats = repeats_its_bits_[signature];
  lock.unlock();
  if (!repeats)
    with_bench(
        [&](TestBench& bench) { repeats = bench.RepeatsItsBits(CaseToTest(check.event.call)); });
  lock.lock();
  if (repeats && repeats_its_bits_.size() < kMostCallsRemembered)
    repeats_its_bits_[signature] = *repeats;
  if (repeats == false) {
    counters_.Add(Counter::kUnrepeatable);
    return std::nullopt;
  }
  return Rerun{check.queued.elements, static_cast<int64_t>(check.findings.differing),
               check.findings.difference, repeats.has_value()};
}

std::optional<Incident> Verifier::Conclude(const PendingCheck& check, const Options& options,
                                           const WithBench& with_bench) {
  const LiveFindings& found = check.findings;
  const QueuedCheck& queued = check.queued;
  Judgement seen = JudgementOf(found.judged);
  seen.elements = queued.judged;
  seen.sampled = queued.judged < queued.elements;
  seen.group = check.group;
  if (queued.judged > 0) {
    // Inputs that are not finite, or whose squares are not, leave nothing to judge by.
    const bool is_blind = queued.rows > 0 ? static_cast<int64_t>(found.unjudged_rows) >= queued.rows
                                          : seen.unjudged >= seen.elements;
    counters_.Add(is_blind ? Counter::kUnjudged : Counter::kVerified);
    counters_.Add(Counter::kRerun, queued.was_rerun && !is_blind ? 1 : 0);
  }
  Incident race{.trigger = field::Trigger::TRIGGER_RACE};
  if (found.InputHasChanged(0)) race.changed_inputs.push_back(Role::a);
  if (found.InputHasChanged(1)) race.changed_inputs.push_back(Role::b);
  if (!race.changed_inputs.empty()) return race;
  if (check.is_known_wrong) return std::nullopt;

  std::optional<Incident> incident = Confirm(check.event, seen, options, with_bench);
  const std::optional<Rerun> difference = DifferenceIn(check, with_bench);
  if (difference && !incident) incident = {.trigger = field::Trigger::TRIGGER_WRONG_RESULT};
  if (difference) incident->rerun = difference;
  if (incident && check.replaces) {
    incident->notes.emplace_back(
        "--guard had chosen this call in place of the program's, and now seeks another.");
    tested_.Reject(*check.replaces, check.event.call.algorithm.config);
  }
  return incident;
}

}  // namespace gemmrepro
