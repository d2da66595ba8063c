#include "replay/report/reports.h"

#include "replay/report/differences.h"
#include "replay/report/exit_status.h"
#include "replay/report/precision_words.h"
#include "replay/report/verdict_words.h"

namespace gemmrepro {
namespace {

void AddViolations(const Evidence& evidence, pb::Report& report) {
  for (const Violation& violation : evidence.violations) {
    pb::Violation& shown = *report.add_violations();
    shown.set_cause(CauseOf(violation.kind));
    shown.set_argument(violation.argument);
    shown.set_rule(violation.rule);
    shown.set_fix(violation.fix);
  }
}

void AddMachine(const Evidence& evidence, const pb::Hello& here, pb::Report& report) {
  *report.mutable_machine() = MachineOf(here);
  if (evidence.trials.lacks_gpu() || !evidence.manifest.has_environment()) return;
  for (pb::Difference& x :
       EnvironmentDifferences(evidence.manifest.environment(), evidence.observed.cublas_version(),
                              here.environment(), here.cublas_version()))
    *report.add_differences() = std::move(x);
}

void AddTrials(const TrialResults& trials, pb::Report& report) {
  if (trials.outcome) {
    *report.mutable_outcome() = *trials.outcome;
    report.set_exit_code(ExitCodeOf(*trials.outcome));
  }
  report.mutable_outcomes()->Add(trials.outcomes.begin(), trials.outcomes.end());
  if (trials.repeats) {
    report.mutable_repeats()->set_runs(trials.repeats->runs);
    report.mutable_repeats()->set_failures(trials.repeats->failures);
    report.mutable_repeats()->set_distinct_outputs(trials.repeats->distinct_outputs);
  }
  if (trials.steadiness) *report.mutable_steadiness() = *trials.steadiness;
  if (trials.findings) *report.mutable_findings() = *trials.findings;
}

// Adds everything else to a report that holds its manifest.
void CompleteReport(const std::string& command, const std::string& file, const TrialResults& trials,
                    pb::Report& report) {
  report.set_command(command);
  report.set_file(Printable(file));
  const Evidence evidence(report.manifest(), trials);
  report.set_event(evidence.event);
  *report.mutable_call() = evidence.manifest.events(evidence.event).call();
  *report.mutable_verdict() = VerdictInWords(Diagnose(evidence), evidence, report.file());
  AddViolations(evidence, report);
  if (trials.machine) AddMachine(evidence, *trials.machine, report);
  AddTrials(trials, report);
  if (trials.precision)
    *report.mutable_precision() = PrecisionInWords(*trials.precision, report.manifest());
}

}  // namespace

pb::Machine MachineOf(const pb::Hello& hello) {
  pb::Machine machine;
  machine.set_no_gpu(hello.no_gpu());
  machine.set_cublas_path(Printable(hello.cublas_path()));
  machine.set_cublas_version(hello.cublas_version());
  *machine.mutable_environment() = hello.environment();
  return machine;
}

pb::Report ReportOn(const std::string& command, const std::string& file, pb::Manifest manifest,
                    const TrialResults& trials) {
  pb::Report report;
  *report.mutable_manifest() = std::move(manifest);
  CompleteReport(command, file, trials, report);
  return report;
}

const pb::Report& InspectionReport(const std::string& file, Bundle& bundle) {
  pb::Manifest* manifest = bundle.manifest_in_arena();
  pb::Report& report = *google::protobuf::Arena::CreateMessage<pb::Report>(manifest->GetArena());
  report.set_allocated_manifest(manifest);
  CompleteReport("inspect", file, {}, report);
  return report;
}

pb::Report ReportOn(const std::string& command, const std::string& file, const Bundle& bundle,
                    const TrialResults& trials) {
  return ReportOn(command, file, bundle.manifest(), trials);
}

}  // namespace gemmrepro
