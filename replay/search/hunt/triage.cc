#include "replay/search/hunt/triage.h"

#include <algorithm>

#include "proto/read/convert.h"
#include "replay/search/hunt/isolate.h"
#include "replay/search/known_bug.h"
#include "replay/search/minimized_bundle.h"

namespace gemmrepro {
namespace {

Case SubjectOfLead(const Lead& lead) {
  Case subject = lead.call.subject;
  subject.subject().call.algorithm = lead.run.algorithm;
  return subject;
}

Trial TrialOfLead(const Lead& lead) {
  return {SubjectOfLead(lead), {.coverage = lead.call.coverage, .observe_algorithm = true}};
}

Profile ProfileOfFailure(const Lead& lead, const pb::Outcome& failure) {
  const Call call = CallOf(lead.call.subject);
  return ProfileOf(call, TraitsOfArguments(call),
                   failure.has_algorithm() ? ToAlgorithm(failure.algorithm()) : lead.run.algorithm);
}

// The bundle's call gets smaller and has its algorithm named, so this is what tells a reader that
// programs can meet the failure.
std::string OriginOf(const Lead& lead) {
  const CallSpec& call = lead.call.subject.call();
  const std::string chooser =
      !lead.run.algorithm.present ? "cuBLAS chose the algorithm by itself"
      : lead.run.place > 0 ? Format("the algorithm was choice {} of the heuristic", lead.run.place)
                           : "the heuristic did not offer the algorithm";
  const std::string sizes =
      IsGrouped(FormOf(call.entry))
          ? Count(call.group_count, "group")
          : Format("m={} n={} k={} batch={}", call.m(), call.n(), call.k(), call.batch());
  return Format("It was found in {} with {}, where {}.", SourceName(InfoOf(call.entry).symbol),
                sizes, chooser);
}

Bundle HuntedBundle(const std::vector<Case>& calls, const pb::Outcome& outcome,
                    const pb::Hello& lab, const std::string& note) {
  pb::Manifest manifest = ManifestOfFailure(calls, outcome, lab);
  manifest.set_source(pb::SOURCE_HUNTED);
  manifest.add_notes(note);
  return Bundle::Make(manifest);
}

}  // namespace

Experiment Triage::ExperimentOn(Case subject) {
  const pb::Hello& hello = lab_.Hello();
  return {
      lab_,
      {.subject = std::move(subject),
       .provenance = {hello.cublas_version(), GpuOf(hello.environment(), 0).compute_capability()},
       .was_seen_to_fail = true}};
}

pb::Kind Triage::KindOf(const Lead& lead, const pb::Outcome& failure, Traits needs,
                        Traits untested) const {
  const Profile profile = ProfileOfFailure(lead, failure);
  pb::Kind kind;
  kind.set_failures(1);
  kind.set_device(device_);
  *kind.mutable_outcome() = Abridged(failure);
  pb::Sign& sign = *kind.add_signs();
  *sign.mutable_manner() = MannerOf(failure);
  sign.set_needs(needs.bits);
  sign.set_untested((untested & profile.traits).bits);
  sign.set_algorithm(profile.algorithm);
  sign.set_input_type(profile.input_type);
  if (lead.run.algorithm.present || profile.algorithm == kAnyValue || !KillsWorker(failure))
    return kind;
  // cuBLAS chose the algorithm, so only its arguments can tell the next such call beforehand.
  const Traits of_arguments = TraitsOfArguments(CallOf(lead.call.subject));
  const Traits shared = needs & of_arguments;
  pb::Sign blind = sign;
  blind.set_algorithm(kAnyValue);
  blind.set_needs((shared.empty() ? of_arguments : shared).bits);
  blind.set_untested((untested & of_arguments).bits);
  *kind.add_signs() = blind;
  return kind;
}

bool Triage::CountIfKnown(const Lead& lead, const pb::Outcome& failure) {
  constexpr int64_t kAlwaysChecked = 16;
  const auto like = book_.Recognize(MannerOf(failure), ProfileOfFailure(lead, failure));
  if (!like) return false;
  // Another bug may lie in the same region, so some of the failures there are put to the test.
  const bool is_checked =
      like->failures < kAlwaysChecked || std::has_single_bit(static_cast<uint64_t>(like->failures));
  Experiment experiment = ExperimentOn(SubjectOfLead(lead));
  if (is_checked && !NeedsAll(experiment, failure, like->needs, lead.call.coverage)) return false;
  book_.AddTo(like->kind, KindOf(lead, failure, like->needs, like->untested));
  return true;
}

std::optional<pb::Outcome> Triage::FailureInFreshWorker(const Case& subject,
                                                        const Confirmation& seen) {
  lab_.Refresh();
  const pb::Outcome outcome = ExperimentOn(subject).TryToFail(
      {subject, {.coverage = Coverage::kEveryProduct, .observe_algorithm = true}},
      seen.runs_to_pass);
  return IsFinding(outcome) ? std::optional(outcome) : std::nullopt;
}

std::optional<pb::Outcome> Triage::Classify(const Lead& lead, const pb::Outcome& failure) {
  lab_.PrepareRefresh();
  Experiment experiment = ExperimentOn(SubjectOfLead(lead));
  const Confirmation seen = Confirm(experiment);
  if (!IsFinding(seen.outcome)) return std::nullopt;
  const Isolated isolated = Isolate(experiment, seen, lead.call.coverage);
  if (lab_.Interrupted()) return std::nullopt;
  pb::Kind kind = KindOf(lead, isolated.outcome, isolated.needs,
                         TraitsOf(CallOf(isolated.subject)) - isolated.needs);
  kind.set_is_isolated(true);
  // Beside unmapped pages a stray access may fault, where in a survey it only spoiled the result.
  if (MannerOf(failure) != MannerOf(isolated.outcome)) {
    pb::Sign in_survey = kind.signs(0);
    *in_survey.mutable_manner() = MannerOf(failure);
    *kind.add_signs() = in_survey;
  }
  if (const KnownBug* bug = KnownBugOn(lab_.Hello(), isolated.subject, SymptomOf(isolated.outcome)))
    kind.set_known_bug(std::string(bug->id));
  if (book_.AddToItsKind(kind)) return seen.outcome;
  for (const Case& form : {isolated.subject, experiment.subject()}) {
    const std::optional<pb::Outcome> fresh = FailureInFreshWorker(form, seen);
    if (!fresh) continue;
    book_.AddAsNew(kind, HuntedBundle({form}, *fresh, lab_.Hello(), OriginOf(lead)), *fresh);
    return seen.outcome;
  }
  return std::nullopt;
}

std::optional<pb::Outcome> Triage::Examine(const Lead& lead, pb::Outcome failure) {
  // This also shows which algorithm a classic call has.
  const pb::Outcome again =
      KillsWorker(failure) ? failure : ExperimentOn(SubjectOfLead(lead)).Try(TrialOfLead(lead));
  if (again.has_algorithm()) *failure.mutable_algorithm() = again.algorithm();
  if (IsFinding(again) && CountIfKnown(lead, failure)) return failure;
  if (IsFinding(again) || !book_.IsElusive(MannerOf(failure))) {
    if (std::optional<pb::Outcome> confirmed = Classify(lead, failure)) return confirmed;
  }
  if (!lab_.Interrupted()) KeepUntried({lead}, failure, true);
  return std::nullopt;
}

std::vector<std::optional<pb::Outcome>> Triage::ExamineLoss(const std::vector<Lead>& suspects,
                                                            const pb::Outcome& loss) {
  constexpr int kRoundsForAFlakyFault = 32;
  const int rounds = book_.IsElusive(MannerOf(loss)) ? 1 : kRoundsForAFlakyFault;
  std::vector<std::optional<pb::Outcome>> failures(suspects.size());
  bool is_explained = false;
  for (int round = 0; round < rounds && !is_explained; ++round) {
    for (size_t i = 0; i < suspects.size(); ++i) {
      const Lead& lead = suspects[i];
      const pb::Outcome outcome = ExperimentOn(SubjectOfLead(lead)).Try(TrialOfLead(lead));
      if (!KillsWorker(outcome)) continue;
      is_explained = true;
      failures[i] = Examine(lead, outcome);
    }
  }
  if (!is_explained && !lab_.Interrupted()) KeepUntried(suspects, loss, true);
  return failures;
}

void Triage::KeepUntried(const std::vector<Lead>& suspects, const pb::Outcome& loss,
                         bool is_unconfirmed) {
  pb::Kind kind;
  std::vector<Case> calls;
  for (const Lead& lead : suspects) {
    // Nothing is known of what it needs, so only the very same traits look like it.
    Absorb(KindOf(lead, loss, ProfileOfFailure(lead, loss).traits), kind);
    calls.push_back(SubjectOfLead(lead));
  }
  if (is_unconfirmed) {
    // One manner is one kind, or a failing GPU would fill the folder.
    kind.clear_signs();
    *kind.add_signs()->mutable_manner() = MannerOf(loss);
  }
  kind.set_failures(1);
  kind.set_device(device_);
  *kind.mutable_outcome() = loss;
  kind.set_is_unconfirmed(is_unconfirmed);
  kind.set_is_studied(true);
  const std::string note =
      is_unconfirmed ? "It failed while other calls ran beside it, and not when it ran by itself."
                     : "The hunt did not run it a second time.";
  book_.AddAsNew(kind, HuntedBundle(calls, loss, lab_.Hello(), note), loss);
}

}  // namespace gemmrepro
