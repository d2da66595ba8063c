#include "replay/report/verdict_words.h"

#include <algorithm>

#include "core/call/placement.h"
#include "replay/report/phrases.h"
#include "replay/report/verdict_writer.h"

namespace gemmrepro {
namespace {

pb::Verdict VerdictMessage(pb::Cause cause, pb::Confidence confidence, const VerdictWords& words) {
  pb::Verdict verdict;
  verdict.set_cause(cause);
  verdict.set_confidence(confidence);
  verdict.set_summary(words.summary);
  for (const std::string& line : words.evidence) {
    if (!line.empty()) verdict.add_evidence(line);
  }
  verdict.set_advice(words.advice);
  verdict.set_next_command(words.next_command);
  return verdict;
}

}  // namespace

std::string VerdictWriter::Share() const { return "gemmrepro share " + PathWord(file); }

std::string VerdictWriter::OnGpu(std::string_view command) const {
  return evidence.trials.lacks_gpu() ? Share() : Format("gemmrepro {} {}", command, PathWord(file));
}

std::string VerdictWriter::Replay() const {
  return evidence.trials.outcome ? Share() : OnGpu("replay");
}

std::string VerdictWriter::Bisect() const {
  return evidence.WasBisected() ? Share() : OnGpu("bisect");
}

std::string VerdictWriter::ReplayUnlessDone() const {
  return evidence.replayed() != nullptr ? Share() : Replay();
}

std::string VerdictWriter::RuledOut() const {
  std::vector<std::string> facts;
  if (evidence.FirstViolation(Violation::Kind::kInvalid) == nullptr &&
      HasShape(evidence.call.entry))
    facts.emplace_back("the arguments are valid");
  if (evidence.call.pointers[Role::a].available > 0 && !FirstOutOfBounds(evidence.call))
    facts.emplace_back("the operands lie inside their allocations");
  if (evidence.observed.has_device() && evidence.observed.error_before() == 0)
    facts.emplace_back("the context was healthy");
  return facts.empty() ? "" : Sentence(Enumerate(facts));
}

// What is known, and which run would tell more.
VerdictWords VerdictWriter::operator()(reason::Undetermined why) const {
  const pb::Manifest& manifest = evidence.manifest;
  const auto words = [&](std::string summary, std::string advice, std::string next) {
    return VerdictWords{std::move(summary), {RuledOut()}, std::move(advice), std::move(next)};
  };
  const auto joined = [](const auto& texts, std::string_view separator) {
    return Join({texts.begin(), texts.end()}, separator);
  };
  using enum reason::Undetermined;
  switch (why) {
    case kReplayDecidedNothing: {
      const bool impossible = evidence.trials.OutcomeOrNotRun().result() == pb::RESULT_IMPOSSIBLE;
      return words("The replay decided nothing.",
                   impossible ? "It takes a machine that can run the call." : "", Share());
    }
    case kNoRuleExplainsIt:
      return words("The call fails on its own, and no known rule says why.",
                   "A bisection finds the nearest call that passes.", Bisect());
    case kNothingFailed:
      return words("Nothing has failed.", "", Bisect());
    case kDiedOutsideAndCallsPass:
      return words(
          "The process was not inside cuBLAS at the time, and none of its last GEMMs faults or "
          "hangs here.",
          "Look outside cuBLAS. After a SIGKILL, suspect a lack of host memory or a scheduler's "
          "limit.",
          Share());
    case kReplayWasSubstituted:
      return words(Format("The call passes here, but it is not the one that failed: {}.",
                          joined(evidence.replayed()->substitutions(), "; ")),
                   "Replay it with the GPU and the cuBLAS that it failed on.", Share());
    case kFailedOnlyWhereBisected:
      return words("The call failed where it was bisected, and passes here.",
                   "`inspect` shows that machine, and what was found there.",
                   "gemmrepro inspect " + PathWord(file));
    case kFieldsWereAssumed:
      return words(Format("The call passes here, but it may not be the one that failed, since this "
                          "was assumed: {}.",
                          joined(manifest.events(evidence.event).call().assumed(), ", ")),
                   "Import it again with flags for those, or record the program.",
                   "gemmrepro record -- YOUR COMMAND");
    case kFailedOnlyInProgram:
      if (manifest.operands_size() > 0) {
        return words(
            "The call failed in the program and passes here, so its arguments and data alone are "
            "not the cause.",
            "Replay it on the machine where it failed.", Share());
      }
      return words(
          "The call failed in the program and passes here, so its arguments alone are not the "
          "cause.",
          "Replay it on the machine where it failed. If it passes there too, record it again with "
          "its data.",
          "gemmrepro record --sync --operands -- YOUR COMMAND");
    case kNoFailureKnown: {
      const bool has_unjudged_output =
          std::ranges::any_of(manifest.operands(), &pb::Operand::output) &&
          !evidence.trials.outcome;
      return words(Format("Nothing is known to have failed.{}",
                          evidence.observed.has_status()
                              ? " A status of success does not prove that the result is right."
                              : ""),
                   has_unjudged_output ? "A replay checks the stored result, even with no GPU."
                                       : "A replay on a GPU checks the result.",
                   Replay());
    }
    case kDiedOutside:
      return words(
          "The process was not inside cuBLAS at the time, and nothing shows that a GEMM is at "
          "fault.",
          "A replay runs its last GEMMs, and names one that faults or hangs.", Replay());
    case kNeedsReplay:
      break;
  }
  return words("The bundle alone does not show the cause.",
               "A replay on a GPU shows whether the call fails on its own.", Replay());
}

pb::Verdict VerdictInWords(const Verdict& verdict, const Evidence& evidence,
                           const std::string& file) {
  return VerdictMessage(verdict.cause, verdict.confidence,
                        std::visit(VerdictWriter{evidence, file}, verdict.reason));
}

pb::Verdict StackProblemInWords(const StackProblem& problem) {
  return VerdictMessage(problem.cause, problem.confidence, WordsOf(problem));
}

}  // namespace gemmrepro
