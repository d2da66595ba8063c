// The words for verdicts on faults, on NaN and Inf, and on cuBLAS itself.
#include "replay/report/phrases.h"
#include "replay/report/verdict_writer.h"

namespace gemmrepro {
namespace {

constexpr const char* kRecordCulprit = "gemmrepro record --culprit -- YOUR COMMAND";

std::string ContextErrorText(const Evidence& evidence) {
  const std::string error = CudaErrorText(evidence.Fault());
  if (evidence.observed.error_before() == 0) return Format("The context held an error: {}.", error);
  return Format("The context already held the error when {} was called: {}.",
                SourceName(InfoOf(evidence.call.entry).symbol), error);
}

std::string FaultingKernelText(const Evidence& evidence) {
  const std::string& kernel = evidence.manifest.process().faulting_kernel();
  return kernel.empty() ? "" : Format("The kernel was {}.", kernel);
}

const char* ProofText(reason::EarlierKernel::Proof proof) {
  using enum reason::EarlierKernel::Proof;
  switch (proof) {
    case kAssert:
      return "cuBLAS's kernels hold no asserts.";
    case kNoSuspects:
      return "No GEMM was unaccounted for when it happened.";
    case kReplaysPassed:
      return "No recorded GEMM faults when replayed.";
    case kNamedKernel:
      break;
  }
  return "";
}

}  // namespace

VerdictWords VerdictWriter::operator()(reason::EarlierKernel why) const {
  VerdictWords words{
      Format("The {} is innocent: another kernel had already failed, and cuBLAS was only the first "
             "to notice.",
             HasShape(evidence.call.entry) ? "GEMM" : "call"),
      {ContextErrorText(evidence), FaultingKernelText(evidence), ProofText(why.proof)}};
  if (why.proof == reason::EarlierKernel::Proof::kAssert) {
    words.advice =
        "An assert usually means an index out of range: a token id that is not below an "
        "embedding's size, or a label that is not below the number of classes. Check min() and "
        "max() of those. ";
  }
  if (evidence.manifest.process().faulting_kernel().empty()) {
    words.advice +=
        "`record --culprit` names the kernel, and CUDA_LAUNCH_BLOCKING=1 makes the traceback point "
        "at it.";
    words.next_command = kRecordCulprit;
  } else {
    words.advice += "With CUDA_LAUNCH_BLOCKING=1 the traceback points at the line.";
    words.next_command = "CUDA_LAUNCH_BLOCKING=1 YOUR COMMAND";
  }
  return words;
}

VerdictWords VerdictWriter::operator()(reason::FaultNotReplayed why) const {
  const bool is_one = why.suspects == 1;
  return {Format("A kernel faulted, and it could be {}, or any other kernel.",
                 is_one ? "the last GEMM" : Format("any of the last {} GEMMs", why.suspects)),
          {ContextErrorText(evidence), FaultingKernelText(evidence)},
          is_one ? "A replay shows whether it faults on its own."
                 : "A replay runs them in order, and names one that faults.",
          Replay()};
}

VerdictWords VerdictWriter::operator()(reason::FaultReplayedElsewhere /*why*/) const {
  return {
      "A kernel faulted. No recorded GEMM does so here, but this is another cuBLAS or kind of GPU.",
      {ContextErrorText(evidence)},
      "Replay it where it failed, or let `record --culprit` name the kernel there.",
      kRecordCulprit};
}

VerdictWords VerdictWriter::operator()(reason::FaultInAGap why) const {
  const auto words = [&](const char* gap, const char* advice, const char* next_command) {
    return VerdictWords{Format("A kernel faulted. No listed GEMM is seen to do so, but {}.", gap),
                        {ContextErrorText(evidence), FaultingKernelText(evidence)},
                        advice,
                        next_command};
  };
  using enum reason::FaultInAGap::Gap;
  switch (why.gap) {
    case kKernelIsAGemm:
      return words(
          "the kernel's name is that of a GEMM",
          "Suspect memory that was freed or unmapped after the call was queued or captured. "
          "NVIDIA's compute-sanitizer names the address.",
          "compute-sanitizer YOUR COMMAND");
    case kCallsInGraphs:
      return words("the program has GEMMs in CUDA graphs, whose launches are not seen",
                   "`record --culprit` names the kernel.", kRecordCulprit);
    case kUnreadArrays:
      return words("the pointers in the arrays of a batched GEMM were not read",
                   "`record --sync` reads them, and waits for each GEMM.",
                   "gemmrepro record --sync -- YOUR COMMAND");
    case kCallsDropped:
      break;
  }
  return words("the program made earlier GEMMs that are not listed",
               "`record --culprit` names the kernel.", kRecordCulprit);
}

VerdictWords VerdictWriter::operator()(reason::NonFiniteInputs /*why*/) const {
  return {"The GEMM is innocent: its inputs already held NaN or Inf.",
          {},
          "Look at the operations before it, such as a division, log, exp or softmax. In PyTorch, "
          "torch.autograd.set_detect_anomaly(True) finds them in the backward pass.",
          Share()};
}

VerdictWords VerdictWriter::operator()(reason::LikelyOverflow /*why*/) const {
  const bool has_operands = evidence.manifest.operands_size() > 0;
  return {Format("The GEMM turned finite inputs into NaN or Inf, most likely because its sums "
                 "overflow {}.",
                 TypeName(evidence.call.matrices[Role::d].type)),
          {},
          has_operands ? "A replay with the stored operands tells an overflow from a bug."
                       : "Only the real operands can tell an overflow from a bug.",
          has_operands ? Replay() : "gemmrepro record --nan --operands -- YOUR COMMAND"};
}

VerdictWords VerdictWriter::operator()(reason::Overflow why) const {
  std::string where;
  if (why.reduction) {
    where = Format(": this reduction scheme ({}) keeps the partial sums of split-K in that type",
                   NameOf(Vocabulary::kReduction, *why.reduction));
  } else if (why.in_partial_sums) {
    where =
        ", though the result would fit: most likely split-K keeps its partial sums in that type";
  }
  const pb::Probe* cure = evidence.Cure(Axis::kReduction);
  const bool wider_sums_help = why.in_partial_sums || cure != nullptr;
  return {Format("The sums overflow {}{}. It is not a bug in cuBLAS.",
                 TypeName(evidence.call.matrices[Role::d].type), where),
          {cure != nullptr ? Format("It passes with {}.", cure->change()) : ""},
          wider_sums_help
              ? "Reduce in the compute type. In PyTorch: "
                "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False."
              : "Scale the inputs down, or use bf16 or f32 for this product.",
          wider_sums_help ? Bisect() : Share()};
}

VerdictWords VerdictWriter::operator()(reason::FailedInProgram /*why*/) const {
  return {"A valid call failed inside cuBLAS.",
          {RuledOut(), evidence.FailedAgainInProgram()
                           ? "It failed again in the program with data whose answer is exact."
                           : ""},
          "A replay on a GPU shows whether it fails on its own.",
          Replay()};
}

VerdictWords VerdictWriter::operator()(reason::FailsAlone why) const {
  VerdictWords words{
      "A valid call fails on its own, in a fresh process: the fault is in cuBLAS.",
      {why.one_change_cures
           ? "It passes when only the algorithm, the workspace or one argument changes."
           : "",
       KnownBugText(evidence.findings)},
      "A bisection finds the trigger and a workaround.",
      Bisect()};
  if (!evidence.WasBisected()) return words;
  words.advice =
      evidence.findings.has_known_bug()
          ? "Upgrade to a cuBLAS that has the fix."
          : "Report it to NVIDIA or to your framework, with the smallest bundle that shows it.";
  if (evidence.manifest.source() != pb::SOURCE_MINIMIZED && !evidence.trials.lacks_gpu())
    words.next_command = OnGpu("minimize") + " -o small.gemmrepro";
  return words;
}

}  // namespace gemmrepro
