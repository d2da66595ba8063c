// Verdicts that follow from how a valid call went.
#include <algorithm>
#include <cmath>
#include <csignal>

#include "core/call/number.h"
#include "proto/read/queries.h"
#include "replay/diagnose/evidence.h"
#include "replay/report/phrases.h"

namespace gemmrepro {
namespace {

bool LooksLikeGemmKernel(std::string_view kernel) {
  return std::ranges::any_of(std::array{"gemm", "gemv", "nvjet", "cutlass", "cublas", "splitK",
                                        "xmma", "dot_kernel", "reduce_1Block"},
                             [&](const char* part) { return Contains(kernel, part); });
}

// The GEMMs that ran on a live context and were not seen to finish.
int64_t Suspects(const Evidence& evidence) {
  return std::ranges::count_if(evidence.manifest.events(), [](const pb::Event& event) {
    const pb::Observation& x = event.observed();
    return event.call().has_a() && x.error_before() == 0 &&
           (!x.synchronized() || x.error_after() != 0);
  });
}

bool AllReplaysPassed(const Evidence& evidence) {
  const auto fine = [](const pb::Outcome& x) {
    return x.result() == pb::RESULT_PASSED || x.result() == pb::RESULT_NOT_JUDGED ||
           x.result() == pb::RESULT_BAD_STATUS;
  };
  if (evidence.manifest.events_size() == 1)
    return evidence.replayed != nullptr && fine(*evidence.replayed);
  return evidence.report.outcomes_size() == evidence.manifest.events_size() &&
         std::ranges::all_of(evidence.report.outcomes(), fine);
}

// A pass there says nothing about the kernels that the program ran.
bool ReplayedOnAnotherStack(const Evidence& evidence) {
  const pb::Machine& here = evidence.report.machine();
  const auto differ = [](int then, int now) { return then > 0 && now > 0 && then != now; };
  return differ(evidence.observed.cublas_version(), here.cublas_version()) ||
         differ(evidence.gpu.compute_capability(),
                GpuOf(here.environment(), 0).compute_capability());
}

bool DiedInside(const Evidence& evidence) {
  const int signal = evidence.manifest.process().signal();
  return evidence.observed.in_flight() &&
         (signal == SIGSEGV || signal == SIGFPE || signal == SIGILL || signal == SIGBUS ||
          signal == SIGABRT);
}

// Ends "The sums overflow f16" where reducing in the compute type would help, and is else empty.
std::string NarrowReductionText(const Evidence& evidence) {
  const Call& call = evidence.call;
  const int output = InfoOf(call.matrices[Role::d].type).real;
  if (std::fabs(evidence.replayed->judgement().first_bad().expected()) > FormatOf(output).largest ||
      AccumulatorType(call[Setting::compute_type]) == output)
    return "";
  if (!evidence.replayed->has_algorithm() && !call.algorithm.present)
    return ", though the result would fit: most likely split-K keeps its partial sums in that type";
  const int scheme = evidence.replayed->has_algorithm() ? evidence.replayed->algorithm().reduction()
                                                        : call.algorithm.config[Knob::reduction];
  if (scheme != reduction::kInPlace && scheme != reduction::kOutputType) return "";
  return Format(": this reduction scheme ({}) keeps the partial sums of split-K in that type",
                NameOf(Vocabulary::kReduction, scheme));
}

}  // namespace

MaybeVerdict EarlierKernel(const Evidence& evidence) {
  const int fault = evidence.Fault();
  const bool exactly_this_call = evidence.observed.synchronized() &&
                                 evidence.observed.error_before() == 0 &&
                                 evidence.observed.error_after() != 0;
  const bool reproduced = (evidence.replayed != nullptr && KillsWorker(*evidence.replayed)) ||
                          KillsWorker(evidence.manifest.findings().baseline());
  if (fault == 0 || exactly_this_call || reproduced) return std::nullopt;
  const int64_t suspects = Suspects(evidence);
  const std::string& kernel = evidence.manifest.process().faulting_kernel();
  const std::string before =
      evidence.observed.error_before() != 0
          ? Format("The context already held the error when {} was called: {}.",
                   SourceName(evidence.report.call().entry()), CudaErrorText(fault))
          : Format("The context held an error: {}.", CudaErrorText(fault));
  const bool named_another = !kernel.empty() && !LooksLikeGemmKernel(kernel);
  const bool is_open = fault != cuda_error::kAssert && suspects > 0 && !named_another;
  if (is_open && evidence.FailedAlone()) return std::nullopt;
  if (is_open && AllReplaysPassed(evidence) && ReplayedOnAnotherStack(evidence)) {
    return MakeVerdict(pb::CAUSE_UNDETERMINED, pb::CONFIDENCE_NONE,
                       "A kernel faulted. No recorded GEMM does so here, but this is another "
                       "cuBLAS or kind of GPU.",
                       {before},
                       "Replay it where it failed, or let --culprit name the kernel there.",
                       "gemmrepro record --culprit -- YOUR COMMAND");
  }
  if (is_open && !AllReplaysPassed(evidence)) {
    return MakeVerdict(
        pb::CAUSE_UNDETERMINED, pb::CONFIDENCE_NONE,
        Format("A kernel faulted, and it could be {}, or any other kernel.",
               suspects == 1 ? "the last GEMM" : Format("any of the last {} GEMMs", suspects)),
        {before, kernel.empty() ? "" : Format("The kernel was {}.", kernel)},
        suspects == 1 ? "A replay shows whether it faults on its own."
                      : "A replay runs them in order, and names one that faults.",
        evidence.Command("replay"));
  }
  const std::string cleared = fault == cuda_error::kAssert ? "cuBLAS's kernels hold no asserts."
                              : suspects == 0 ? "No GEMM was unaccounted for when it happened."
                              : named_another ? ""
                                              : "No recorded GEMM faults when replayed.";
  const std::string usual = fault == cuda_error::kAssert
                                ? "An assert usually means an index out of range: a token id that "
                                  "is not below an embedding's size, or a label that is not below "
                                  "the number of classes. Check min() and max() of those. "
                                : "";
  return MakeVerdict(
      pb::CAUSE_EARLIER_KERNEL,
      fault == cuda_error::kAssert || suspects == 0 || named_another ? pb::CONFIDENCE_CERTAIN
                                                                     : pb::CONFIDENCE_LIKELY,
      Format("The {} is innocent: another kernel had already failed, and cuBLAS was only the first "
             "to notice.",
             HasShape(evidence.call.entry) ? "GEMM" : "call"),
      {before, kernel.empty() ? "" : Format("The kernel was {}.", kernel), cleared},
      usual + (kernel.empty() ? "--culprit names the kernel, and CUDA_LAUNCH_BLOCKING=1 makes the "
                                "traceback point at it."
                              : "With CUDA_LAUNCH_BLOCKING=1 the traceback points at the line."),
      kernel.empty() ? "gemmrepro record --culprit -- YOUR COMMAND"
                     : "CUDA_LAUNCH_BLOCKING=1 YOUR COMMAND");
}

MaybeVerdict Numerics(const Evidence& evidence) {
  if (evidence.manifest.trigger() == pb::TRIGGER_NON_FINITE_INPUT) {
    return MakeVerdict(
        pb::CAUSE_NUMERICS, pb::CONFIDENCE_CERTAIN,
        "The GEMM is innocent: its inputs already held NaN or Inf.", {},
        "Look at the operations before it, such as a division, log, exp or softmax. In PyTorch, "
        "torch.autograd.set_detect_anomaly(True) finds them in the backward pass.",
        evidence.Command("share"));
  }
  const pb::Outcome* x = evidence.replayed;
  const bool overflows =
      x != nullptr && x->result() == pb::RESULT_NON_FINITE && x->judgement().non_finite() == 0;
  const bool tried_real_data = x != nullptr && x->has_judgement() && !x->judgement().generated();
  if (!overflows && (evidence.manifest.trigger() != pb::TRIGGER_NON_FINITE_OUTPUT ||
                     evidence.FailedWhenReplayed() || tried_real_data))
    return std::nullopt;
  const std::string type = TypeName(evidence.call.matrices[Role::d].type);
  if (!overflows) {
    const bool stored = evidence.manifest.operands_size() > 0;
    return MakeVerdict(
        pb::CAUSE_NUMERICS, pb::CONFIDENCE_LIKELY,
        Format("The GEMM turned finite inputs into NaN or Inf, most likely because its sums "
               "overflow {}.",
               type),
        {},
        stored ? "A replay with the stored operands tells an overflow from a bug."
               : "Only the real operands can tell an overflow from a bug.",
        stored ? evidence.Command("replay") : "gemmrepro record --nan --operands -- YOUR COMMAND");
  }
  const pb::Probe* cure = evidence.Cure("reduction");
  const std::string narrow = NarrowReductionText(evidence);
  const bool in_partial_sums = cure != nullptr || !narrow.empty();
  return MakeVerdict(
      pb::CAUSE_NUMERICS, pb::CONFIDENCE_CERTAIN,
      Format("The sums overflow {}{}. It is not a bug in cuBLAS.", type, narrow),
      {cure != nullptr ? Format("It passes with {}.", cure->change()) : ""},
      in_partial_sums ? "Reduce in the compute type. In PyTorch: "
                        "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False."
                      : "Scale the inputs down, or use bf16 or f32 for this product.",
      evidence.Command(evidence.findings.has_baseline() || !in_partial_sums ? "share" : "bisect"));
}

MaybeVerdict LibraryBug(const Evidence& evidence) {
  const pb::Findings& findings = evidence.findings;
  const bool seen_in_program =
      evidence.manifest.trigger() == pb::TRIGGER_WRONG_RESULT || DiedInside(evidence) ||
      (evidence.observed.synchronized() && evidence.observed.error_after() != 0);
  if (evidence.Refused() || !HasShape(evidence.call.entry) ||
      (evidence.replayed != nullptr ? !evidence.FailedWhenReplayed() : !seen_in_program))
    return std::nullopt;
  if (!evidence.FailedAlone()) {
    const bool confirmed = evidence.FailedAgainInProgram();
    return MakeVerdict(
        pb::CAUSE_LIBRARY_BUG,
        confirmed || evidence.OnlyJudged() ? pb::CONFIDENCE_LIKELY : pb::CONFIDENCE_POSSIBLE,
        "A valid call failed inside cuBLAS.",
        {RuledOut(evidence),
         confirmed ? "It failed again in the program with data whose answer is exact." : ""},
        "A replay on a GPU shows whether it fails on its own.", evidence.Command("replay"));
  }
  const pb::AlgorithmFindings& algorithms = findings.algorithms();
  const bool flips = algorithms.has_nearest_passing() || findings.has_workaround() ||
                     findings.boundaries_size() > 0;
  const bool proven = flips || evidence.replayed->result() == pb::RESULT_WRONG_RESULT;
  return MakeVerdict(
      pb::CAUSE_LIBRARY_BUG,
      flips    ? pb::CONFIDENCE_CERTAIN
      : proven ? pb::CONFIDENCE_LIKELY
               : pb::CONFIDENCE_POSSIBLE,
      "A valid call fails on its own, in a fresh process: the fault is in cuBLAS.",
      {flips ? "It passes when only the algorithm, the workspace or one argument changes." : "",
       KnownBugText(findings)},
      findings.has_known_bug() ? std::string("Upgrade to a cuBLAS that has the fix.")
      : findings.has_baseline()
          ? "Report it to NVIDIA or to your framework, with the smallest bundle that shows it."
          : "A bisection finds the trigger and a workaround.",
      !findings.has_baseline() ? evidence.Command("bisect")
      : evidence.manifest.source() == pb::SOURCE_MINIMIZED ||
              !evidence.report.machine().no_gpu().empty()
          ? evidence.Command("share")
          : evidence.Command("minimize") + " -o small.gemmrepro");
}

}  // namespace gemmrepro
