// Where no rule names a cause: what is known, and which run would tell more.
#include <algorithm>

#include "core/base/text.h"
#include "replay/diagnose/evidence.h"

namespace gemmrepro {
namespace {

pb::Verdict NoCause(const Evidence& evidence, std::string summary, std::string advice,
                    std::string next) {
  return MakeVerdict(pb::CAUSE_UNDETERMINED, pb::CONFIDENCE_NONE, std::move(summary),
                     {RuledOut(evidence)}, std::move(advice), std::move(next));
}

bool EndedOutsideCublas(const Evidence& evidence) {
  const pb::Trigger trigger = evidence.manifest.trigger();
  return (trigger == pb::TRIGGER_PROCESS_DEATH || trigger == pb::TRIGGER_HANG) &&
         !evidence.observed.in_flight();
}

pb::Verdict AfterAPass(const Evidence& evidence) {
  const std::string share = evidence.Command("share");
  const bool failed_in_bisection = IsFailure(evidence.manifest.findings().baseline());
  if (!evidence.FailedWhenRecorded() && !failed_in_bisection)
    return NoCause(evidence, "Nothing has failed.", "",
                   evidence.findings.has_baseline() ? share : evidence.Command("bisect"));
  if (EndedOutsideCublas(evidence) && !failed_in_bisection) {
    return NoCause(evidence,
                   "The process was not inside cuBLAS at the time, and none of its last GEMMs "
                   "faults or hangs here.",
                   "Look outside cuBLAS. After a SIGKILL, suspect a lack of host memory or a "
                   "scheduler's limit.",
                   share);
  }
  if (const auto& changes = evidence.replayed->substitutions(); !changes.empty()) {
    return NoCause(evidence,
                   Format("The call passes here, but it is not the one that failed: {}.",
                          Join({changes.begin(), changes.end()}, "; ")),
                   "Replay it with the GPU and the cuBLAS that it failed on.", share);
  }
  if (failed_in_bisection) {
    return NoCause(evidence, "The call failed where it was bisected, and passes here.",
                   "`inspect` shows that machine, and what was found there.",
                   evidence.Command("inspect"));
  }
  if (const auto& names = evidence.report.call().assumed(); !names.empty()) {
    return NoCause(evidence,
                   Format("The call passes here, but it may not be the one that failed, since this "
                          "was assumed: {}.",
                          Join({names.begin(), names.end()}, ", ")),
                   "Import it again with flags for those, or record the program.",
                   "gemmrepro record -- YOUR COMMAND");
  }
  const bool has_data = evidence.manifest.operands_size() > 0;
  return NoCause(
      evidence,
      Format("The call failed in the program and passes here, so its arguments {} not the cause.",
             has_data ? "and data alone are" : "alone are"),
      has_data ? "Replay it on the machine where it failed."
               : "Replay it on the machine where it failed. If it passes there too, record it "
                 "again with its data.",
      has_data ? share : "gemmrepro record --sync --operands -- YOUR COMMAND");
}

pb::Verdict WithNoReplay(const Evidence& evidence) {
  const std::string replay = evidence.Command("replay");
  if (!evidence.FailedWhenRecorded()) {
    const bool has_output = std::ranges::any_of(evidence.manifest.operands(), &pb::Operand::output);
    return NoCause(evidence,
                   Format("Nothing is known to have failed.{}",
                          evidence.observed.has_status()
                              ? " A status of success does not prove that the result is right."
                              : ""),
                   has_output && !evidence.report.has_outcome()
                       ? "A replay checks the stored result, even with no GPU."
                       : "A replay on a GPU checks the result.",
                   replay);
  }
  if (EndedOutsideCublas(evidence)) {
    return NoCause(
        evidence,
        "The process was not inside cuBLAS at the time, and nothing shows that a GEMM is at fault.",
        "A replay runs its last GEMMs, and names one that faults or hangs.", replay);
  }
  return NoCause(evidence, "The bundle alone does not show the cause.",
                 "A replay on a GPU shows whether the call fails on its own.", replay);
}

}  // namespace

pb::Verdict Undetermined(const Evidence& evidence) {
  const pb::Report& report = evidence.report;
  if (evidence.replayed == nullptr && report.has_outcome() && report.machine().no_gpu().empty()) {
    const bool impossible = report.outcome().result() == pb::RESULT_IMPOSSIBLE;
    return NoCause(evidence, "The replay decided nothing.",
                   impossible ? "It takes a machine that can run the call." : "",
                   evidence.Command("share"));
  }
  if (evidence.FailedAlone()) {
    return NoCause(evidence, "The call fails on its own, and no known rule says why.",
                   "A bisection finds the nearest call that passes.",
                   evidence.Command(evidence.findings.has_baseline() ? "share" : "bisect"));
  }
  return evidence.replayed != nullptr && !evidence.FailedWhenReplayed() ? AfterAPass(evidence)
                                                                        : WithNoReplay(evidence);
}

}  // namespace gemmrepro
