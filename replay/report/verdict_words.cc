#include "replay/report/verdict_words.h"

#include <algorithm>

#include "core/call/placement.h"
#include "replay/report/phrases.h"
#include "replay/report/verdict_writer.h"

namespace gemmrepro {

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

std::string VerdictWriter::RecordWithOperands(std::string_view options) const {
  const auto is_about_room = [](const std::string& note) {
    return Contains(note, "--operand-budget") || Contains(note, "--max-bytes");
  };
  if (!evidence.manifest.recorded_with().operands())
    return Format("gemmrepro record {} --operands -- YOUR COMMAND", options);
  if (std::ranges::none_of(evidence.manifest.notes(), is_about_room)) return Share();
  return Format(
      "gemmrepro record {} --operands --operand-budget 16G --max-bytes 64G -- YOUR COMMAND",
      options);
}

std::string VerdictWriter::ShareText() const {
  if (evidence.gpu.mps()) return "the program had only a share of its GPU, under MPS";
  return "the program had only some of its GPU's SMs, as in a green context";
}

std::string VerdictWriter::RuledOut() const {
  std::vector<std::string> facts;
  const Call& call = evidence.call;
  const bool is_all_known =
      !HasUnreadGroups(call) && !HasLostAttributes(call) && !FirstUnknownMode(call);
  if (evidence.FirstViolation(Violation::Kind::kInvalid) == nullptr && HasShape(call.entry))
    facts.emplace_back(is_all_known ? "the arguments are valid"
                                    : "those arguments that gemmrepro could check are valid");
  if (is_all_known && call.pointers[Role::a].available > 0 && !FirstOutOfBounds(call))
    facts.emplace_back("the operands lie inside their allocations");
  if (evidence.observed.has_device() && evidence.observed.error_before() == 0)
    facts.emplace_back("the context was healthy");
  return facts.empty() ? "" : Sentence(Enumerate(facts));
}

// For the reasons whose usual words rest on what only hooks can see.
std::optional<VerdictWords> VerdictWriter::OfLog(reason::Undetermined why) const {
  const pb::Call& call = evidence.manifest.events(evidence.event).call();
  const std::string use_hooks =
      "Hooks see more: link cuBLAS dynamically or with -lgemmrepro_wrap, and record without --log.";
  using enum reason::Undetermined;
  switch (why) {
    case kOnlyANameIsKnown:
      return VerdictWords{"The log does not have the call's shape, so it cannot be replayed.",
                          {},
                          use_hooks,
                          Share()};
    case kDiedOutside:
      return VerdictWords{"The log does not show whether cuBLAS had a part in that end.",
                          {},
                          "A replay runs the last GEMMs, and names one that fails.",
                          Replay()};
    case kDiedOutsideAndCallsPass:
      return VerdictWords{
          "The last GEMMs in the log pass here. That does not clear them: the log has neither "
          "their data nor the sizes of their buffers, and lacks some classic calls.",
          {},
          use_hooks,
          Share()};
    case kFieldsWereAssumed:
    case kFailedOnlyInProgram:
      return VerdictWords{
          "The call passes here, but it may not be the one that failed, since the log does not "
          "have all of it.",
          {call.assumed().empty()
               ? ""
               : Format("This was assumed: {}.",
                        Join({call.assumed().begin(), call.assumed().end()}, ", "))},
          use_hooks,
          Share()};
    default:
      return std::nullopt;
  }
}

// What is known, and which run would tell more.
VerdictWords VerdictWriter::operator()(reason::Undetermined why) const {
  if (std::optional<VerdictWords> of_log = evidence.IsFromLog() ? OfLog(why) : std::nullopt)
    return std::move(*of_log);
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
    case kReplayMetAnotherFailure:
      return words(Format("The replay met a different failure, and the recorded one is still "
                          "unexplained: here the call {}.",
                          OutcomeText(*evidence.replayed())),
                   "A bisection looks into the new one. For the recorded one, replay it with the "
                   "GPU and the cuBLAS that it failed on.",
                   Bisect());
    case kFlakesWhateverTheCall:
      return {"Calls fail here now and then, whatever their arguments.",
              {SteadinessText(evidence.steadiness())},
              "Suspect the driver or the installation, and not this call. Replay it on another "
              "machine.",
              "gemmrepro doctor"};
    case kRaceIsNowOrdered:
      return words("The two calls that raced are ordered in this sequence, and it passes.",
                   "Put the same wait into the program, and record it again.",
                   "gemmrepro record -- YOUR COMMAND");
    case kFailsOnlyTogether:
      return words("The calls fail when they run together, and no known rule says why.",
                   "`minimize` drops the steps that are not needed.", Share());
    case kOnlyANameIsKnown:
      return words(
          "A function other than a GEMM failed. Only its name is recorded, so it cannot be "
          "replayed.",
          "With CUBLAS_LOGINFO_DBG=1 and CUBLAS_LOGDEST_DBG=stderr, cuBLAS prints each call's "
          "arguments.",
          Share());
    case kBitsDifferedInCompany:
      return words(
          "The call gave other bits when it was run twice, while other streams ran beside it. One "
          "of "
          "them may have written its output or its workspace.",
          "Check what those launches write. If none does, suspect the GPU.", Share());
    case kRanOnAShare:
      return words(
          Format("The call passes here, but {}, and this replay does not.", ShareText()),
          evidence.gpu.mps()
              ? "Replay it under MPS, where it gets the recorded share."
              : "Run the program on the whole GPU. If it is right there, the share is the trigger.",
          Share());
    case kRightWithExactData:
      return words(
          "The result was wrong, and the same call was right when it was made again with generated "
          "data.",
          "Either another stream wrote an input during the call, or the error depends on the data. "
          "Check that the handle's stream waits for whatever makes the inputs.",
          manifest.operands_size() > 0 ? Replay() : RecordWithOperands("--verify"));
    case kInputsCannotOverflow:
      return words(Format("The output had NaN or Inf, which no overflow explains: the inputs were "
                          "finite and small just after the call{}.",
                          evidence.PassedWhenReplayed() ? ", and the call passes here" : ""),
                   "Another stream may have written an input during the call. Check that the "
                   "handle's stream waits for whatever makes the inputs.",
                   ReplayUnlessDone());
    case kNothingFailed:
      return words("Nothing has failed.", "", Bisect());
    case kStoredOutputIsWrong:
      return {"The output that was stored in the program is wrong, and the call passes here.",
              JudgementLines(evidence.trials.wrong_stored_output->judgement()),
              "Replay it on the machine where it was recorded. If it passes there too, suspect "
              "that GPU, or another stream that wrote an operand.",
              Share() + " --zip"};  // A post may have no room for the operands.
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
      if (!IsGemm(evidence.call.entry) || evidence.observed.status() != status::kSuccess) {
        return words(
            "The call failed in the program and passes here, so its arguments alone are not the "
            "cause.",
            "Replay it on the machine where it failed. If it passes there too, check the libraries "
            "that the program itself loads.",
            "gemmrepro doctor -- YOUR COMMAND");
      }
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
          RecordWithOperands(manifest.trigger() == pb::TRIGGER_WRONG_RESULT ? "--verify"
                                                                            : "--sync"));
    case kNoFailureKnown:
      return words(Format("Nothing is known to have failed.{}",
                          evidence.observed.has_status()
                              ? " A status of success does not prove that the result is right."
                              : ""),
                   evidence.HasUnjudgedOutput()
                       ? "A replay checks the stored result, even with no GPU."
                       : "A replay on a GPU checks the result.",
                   Replay());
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
  const VerdictWriter writer{evidence, file};
  VerdictWords words = std::visit(writer, verdict.reason);
  if (!evidence.LoggedReason().empty())
    words.evidence.push_back(Format("cuBLASLt says: \"{}\"", evidence.LoggedReason()));
  if (std::ranges::count(evidence.manifest.events(evidence.event).call().assumed(),
                         kAssumedDescriptors) > 0)
    words.evidence.emplace_back(
        "The log gave only the addresses of the call's descriptors. Their contents are taken from "
        "the lines before it, which may have been about others.");
  words.evidence.push_back(GuardingText(evidence.observed));
  if (evidence.manifest.recovered())
    words.evidence.emplace_back(
        "The job recovered: its GEMMs went on finite, as they do under loss scaling.");
  if (evidence.observed.faulted_in_test() &&
      IsOneOf(verdict.cause, pb::CAUSE_UNDETERMINED, pb::CAUSE_LIBRARY_BUG) &&
      !evidence.PassedWhenReplayed()) {
    words.advice += Format(
        " To keep the job from it, write a rule with `gemmrepro bisect {} --rules rules.toml`, and "
        "run the job under `gemmrepro record --rules rules.toml`.",
        PathWord(file));
  }
  pb::Verdict message = VerdictMessage(verdict.cause, verdict.confidence, words);
  for (const Verdict& other : OtherProblems(evidence, verdict)) {
    pb::Problem& problem = *message.add_other_problems();
    problem.set_cause(other.cause);
    const bool is_the_replay = other.cause == pb::CAUSE_UNDETERMINED;
    problem.set_summary(is_the_replay
                            ? Format("In a replay the call {}.", OutcomeText(*evidence.replayed()))
                            : std::visit(writer, other.reason).summary);
  }
  return message;
}

pb::Verdict StackProblemInWords(const StackProblem& problem) {
  return VerdictMessage(problem.cause, problem.confidence, WordsOf(problem));
}

}  // namespace gemmrepro
