#include "replay/diagnose/verdict.h"

#include <algorithm>

#include "proto/read/convert.h"
#include "proto/read/queries.h"
#include "replay/diagnose/argument_rules.h"
#include "replay/diagnose/evidence.h"
#include "replay/report/phrases.h"

namespace gemmrepro {
namespace {

// This run's outcome or, where it decided nothing, that of a stored bisection.
const pb::Outcome* ReplayOf(const pb::Report& report) {
  const bool is_subject = report.event() == static_cast<int>(report.manifest().subject());
  for (const pb::Outcome* outcome : {&report.outcome(), &FindingsOf(report).baseline()}) {
    if (outcome->result() == pb::RESULT_PASSED ||
        (IsFailure(*outcome) && outcome->result() != pb::RESULT_INVALID))
      return outcome;
    if (report.has_outcome() && !is_subject) break;
  }
  return nullptr;
}

}  // namespace

Evidence::Evidence(const pb::Report& source)
    : report(source),
      manifest(source.manifest()),
      observed(manifest.events(source.event()).observed()),
      environment(manifest.environment()),
      call(ToCall(source.call())),
      findings(FindingsOf(source)),
      replayed(ReplayOf(source)),
      gpu(GpuOf(environment, observed.device())) {}

bool Evidence::FailedWhenRecorded() const {
  return gemmrepro::FailedWhenRecorded(manifest, report.event());
}

bool Evidence::FailedWhenReplayed() const { return replayed != nullptr && IsFailure(*replayed); }

int Evidence::Status() const {
  return observed.status() != 0 || replayed == nullptr ? observed.status() : replayed->status();
}

bool Evidence::Refused() const {
  return Status() == status::kNotSupported || Status() == status::kInvalidValue ||
         Status() == status::kArchMismatch || manifest.trigger() == pb::TRIGGER_NO_ALGORITHM ||
         (replayed != nullptr && replayed->result() == pb::RESULT_NO_ALGORITHM);
}

int Evidence::Fault() const {
  return std::max(
      {manifest.process().cuda_error(), observed.error_before(), observed.error_after()});
}

const pb::Probe* Evidence::Cure(std::string_view axis) const {
  const auto found = std::ranges::find_if(findings.probes(), [&](const pb::Probe& probe) {
    return probe.axis() == axis && probe.outcome().result() == pb::RESULT_PASSED;
  });
  return found != findings.probes().end() && FailedWhenReplayed() ? &*found : nullptr;
}

const pb::Violation* Evidence::Violation(pb::Cause cause) const {
  const auto found = std::ranges::find(report.violations(), cause, &pb::Violation::cause);
  return found != report.violations().end() ? &*found : nullptr;
}

std::string Evidence::Command(std::string_view name) const {
  // What needs a GPU, or was just tried, is for someone else to run.
  const bool cannot =
      !report.machine().no_gpu().empty() || (name == "replay" && report.has_outcome());
  return Format("gemmrepro {} {}", cannot ? "share" : name, PathWord(report.file()));
}

std::string RuledOut(const Evidence& evidence) {
  std::vector<std::string> facts;
  if (evidence.Violation(pb::CAUSE_INVALID_ARGUMENTS) == nullptr && HasShape(evidence.call.entry))
    facts.emplace_back("the arguments are valid");
  if (evidence.call.pointers[Role::a].available > 0)
    facts.emplace_back("the operands lie inside their allocations");
  if (evidence.observed.has_device() && evidence.observed.error_before() == 0)
    facts.emplace_back("the context was healthy");
  return facts.empty() ? "" : Sentence(Enumerate(facts));
}

pb::Verdict MakeVerdict(pb::Cause cause, pb::Confidence confidence, std::string summary,
                        const std::vector<std::string>& evidence, std::string advice,
                        std::string next_command) {
  pb::Verdict verdict;
  verdict.set_cause(cause);
  verdict.set_confidence(confidence);
  verdict.set_summary(std::move(summary));
  for (const std::string& line : evidence) {
    if (!line.empty()) verdict.add_evidence(line);
  }
  verdict.set_advice(std::move(advice));
  verdict.set_next_command(std::move(next_command));
  return verdict;
}

void Diagnose(pb::Report& report) {
  const pb::Event& event = report.manifest().events(report.event());
  *report.mutable_call() = event.call();
  const int capability =
      GpuOf(report.manifest().environment(), event.observed().device()).compute_capability();
  report.clear_violations();
  const Evidence evidence(report);
  const bool succeeded = event.observed().has_status() && event.observed().status() == 0 &&
                         IsGemm(evidence.call.entry);
  const bool accepted = report.outcome().has_judgement() ||
                        (succeeded && report.outcome().result() != pb::RESULT_BAD_STATUS);
  for (pb::Violation& violation : CheckArguments(evidence.call, capability, accepted))
    *report.add_violations() = std::move(violation);
  for (const auto rule : {NoDevice, InvalidArguments, OutOfBounds, EarlierKernel, LibraryTooOld,
                          OutOfMemory, Misaligned, BrokenRule, MixedLibraries, Unsupported,
                          Numerics, WorkspaceLifetime, LibraryBug}) {
    if (MaybeVerdict verdict = rule(evidence)) {
      *report.mutable_verdict() = std::move(*verdict);
      return;
    }
  }
  *report.mutable_verdict() = Undetermined(evidence);
}

pb::Report ReportOn(const std::string& command, const std::string& file, pb::Manifest manifest) {
  pb::Report report;
  report.set_command(command);
  report.set_file(Printable(file));
  report.set_event(static_cast<int>(manifest.subject()));
  *report.mutable_manifest() = std::move(manifest);
  Diagnose(report);
  return report;
}

}  // namespace gemmrepro
