// The words for verdicts that blame the call's own arguments or memory.
#include <algorithm>

#include "core/call/placement.h"
#include "replay/report/phrases.h"
#include "replay/report/verdict_writer.h"

namespace gemmrepro {
namespace {

std::string_view LeadOf(Violation::Kind kind) {
  if (kind == Violation::Kind::kUnsupported) return "cuBLAS has no kernel for this call";
  return kind == Violation::Kind::kMisaligned ? "A pointer is misaligned"
                                              : "The call's arguments are invalid";
}

std::string BoundsText(const Evidence& evidence, Role role) {
  const Call& call = evidence.call;
  const Pointer& pointer = call.pointers[role];
  const std::string_view label = ShownAs(call, role).label;
  if (!IsOutOfBounds(call, role))
    return Format("a pointer in the array of {} is not to enough GPU memory", label);
  if (UseOf(call, role) == Use::kHost)
    return Format("{} is in GPU memory, and the pointer mode says that it is on the host", label);
  if (evidence.WasFreed(role) && evidence.observed.has_freed())
    return Format("{} was freed", label);
  if (evidence.WasFreed(role))
    return Format("{} was freed: an earlier call still had it in GPU memory", label);
  if (pointer.memory == Memory::kNotCuda)
    return Format("{} is not in GPU memory: it is a host pointer, or it was freed", label);
  return Format("{} needs {}, and its allocation ends after {}", label,
                Count(ExtentOf(call, role).high, "byte"), Digits(pointer.available));
}

std::string BoundsAdvice(const Evidence& evidence, Role role) {
  const bool not_cuda = evidence.call.pointers[role].memory == Memory::kNotCuda;
  if (evidence.observed.freed().after_capture())
    return "A graph keeps the addresses that it was captured with. Keep them mapped for as long as "
           "it is launched, or capture it again.";
  if (evidence.WasFreed(role))
    return "Keep it allocated until the last call that uses it has finished.";
  if (UseOf(evidence.call, role) == Use::kHost || (not_cuda && IsAlphaOrBeta(role)))
    return "Set the pointer mode that fits where alpha and beta are: on the host, or on the "
           "device.";
  if (not_cuda)
    return "Pass memory from cudaMalloc. In PyTorch, move the tensor with .cuda(), and keep it "
           "alive until the call has finished.";
  return "Check the sizes, leading dimensions and strides against the allocation.";
}

}  // namespace

VerdictWords VerdictWriter::operator()(reason::BreaksRules why) const {
  VerdictWords words;
  std::vector<std::string> fixes;
  for (const Violation& violation : evidence.violations) {
    if (violation.kind != why.kind) continue;
    if (words.summary.empty())
      words.summary = Format("{}: {}.", LeadOf(why.kind), violation.rule);
    else
      words.evidence.push_back(Format("Also, {}.", violation.rule));
    if (std::ranges::count(fixes, violation.fix) == 0) fixes.push_back(violation.fix);
  }
  words.advice =
      Format("Use {}. If a framework makes the call, report it there.", Enumerate(fixes));
  words.next_command = why.kind == Violation::Kind::kInvalid ? Share() : Bisect();
  return words;
}

VerdictWords VerdictWriter::operator()(reason::BadMemory why) const {
  const bool showed_later = evidence.event + 1 < evidence.manifest.events_size() &&
                            evidence.Fault() != 0 && !evidence.observed.freed().after_capture();
  return {
      Format("The call was given bad memory: {}.", BoundsText(evidence, why.role)),
      {FreeText(), showed_later ? "The error showed only in a later call, which is innocent." : ""},
      BoundsAdvice(evidence, why.role),
      ReplayUnlessDone()};
}

VerdictWords VerdictWriter::operator()(reason::HostMemoryMayBeFreed why) const {
  return {
      Format(
          "{} is not CUDA's memory. This GPU can read the host's, but not memory that was freed.",
          ShownAs(evidence.call, why.role).label),
      {},
      "Check that it lives until the call has finished. NVIDIA's compute-sanitizer names the "
      "address.",
      "compute-sanitizer YOUR COMMAND"};
}

VerdictWords VerdictWriter::operator()(reason::AlphaInWrongType /*why*/) const {
  const pb::TypedNumber& meant = evidence.observed.alpha_meant();
  const int64_t stated = evidence.call[Setting::scale_type];
  const auto in_c = [](int64_t type) {
    if (type == type::kF16) return "a __half";
    if (type == type::kF64) return "a double";
    return type == type::kI32 ? "an int" : "a float";
  };
  return {
      Format("alpha is {} as {}, and was likely passed as {}, in which the same bytes are {:g}.",
             NumberText(evidence.call.alpha, stated), TypeName(stated), in_c(meant.type()),
             meant.value()),
      {"cuBLAS cannot notice this: it multiplies by what it reads."},
      Format("The compute type decides the type of alpha and beta. Pass each as {}.", in_c(stated)),
      Share()};
}

VerdictWords VerdictWriter::operator()(reason::AlgorithmDoesNotFit /*why*/) const {
  return {
      "The call names an algorithm that does not suit it, as happens when one that was chosen for "
      "another shape is reused.",
      {"cublasLtMatmulAlgoCheck refuses it for this call, and the heuristic offers another."},
      "Ask the heuristic for each shape, layout and epilogue, or key the cache of algorithms by "
      "all of those.",
      Bisect()};
}

VerdictWords VerdictWriter::operator()(reason::OtherFunctionRefused /*why*/) const {
  const std::string name = SourceName(evidence.manifest.events(evidence.event).call().entry());
  const bool is_invalid = evidence.Status() == status::kInvalidValue;
  return {name + (is_invalid ? " found one of its arguments invalid."
                             : " does not support its arguments here."),
          {"Only the name of this function is recorded, and not its arguments."},
          name.starts_with("cublasLt")
              ? "With CUBLASLT_LOG_LEVEL=4, cuBLASLt prints its reason."
              : "Look in the program's output for \"parameter number\": cuBLAS often names the "
                "argument there. With CUBLAS_LOGINFO_DBG=1 and CUBLAS_LOGDEST_DBG=stderr it prints "
                "them all.",
          Share()};
}

VerdictWords VerdictWriter::operator()(reason::RefusedWithAReason /*why*/) const {
  return {
      "cuBLASLt finds the call's arguments invalid, though they break no rule that is known here.",
      {},
      "A bisection finds the nearest call that it accepts.",
      Bisect()};
}

VerdictWords VerdictWriter::operator()(reason::FreedWorkspace /*why*/) const {
  return {"The workspace was no longer allocated when the call used it.",
          {FreeText()},
          "Keep the workspace for as long as the handle uses it, or set a new one with "
          "cublasSetWorkspace.",
          Share()};
}

VerdictWords VerdictWriter::operator()(reason::AlignmentCures /*why*/) const {
  return {Format("The call fails only for its pointers' alignment: it passes with {}.",
                 evidence.AlignmentCure()->change()),
          {KnownBugText(evidence.findings)},
          "Give that buffer memory of its own; in PyTorch, .clone() it. With cuBLASLt, tell the "
          "heuristic the true alignment.",
          Share()};
}

VerdictWords VerdictWriter::operator()(reason::WorkspaceTooSmall /*why*/) const {
  return {"The workspace is smaller than the chosen algorithm needs.",
          {},
          Format("It passes with {}.", evidence.findings.workaround().change()),
          Share()};
}

VerdictWords VerdictWriter::operator()(reason::NoKernel /*why*/) const {
  const pb::Findings& findings = evidence.findings;
  return {
      "cuBLAS refuses the call: it has no kernel for this combination of types, layout and "
      "alignment.",
      {"The call breaks no documented rule.", KnownBugText(findings)},
      findings.has_workaround() ? Format("It is accepted with {}.", findings.workaround().change())
                                : "A bisection finds the nearest call that cuBLAS accepts.",
      Bisect()};
}

VerdictWords VerdictWriter::operator()(reason::SharedWorkspace why) const {
  return {
      "One workspace was in use on two streams, so their calls could overwrite each other's "
      "partial results.",
      {Format("Calls {} and {} had the same workspace and different streams.",
              evidence.manifest.events(why.other_event).observed().sequence(),
              evidence.observed.sequence())},
      "Give each stream a workspace of its own.",
      ReplayUnlessDone()};
}

VerdictWords VerdictWriter::operator()(reason::DroppedWorkspace /*why*/) const {
  return {
      "cublasSetStream dropped the workspace, so the captured call had to allocate one of its own.",
      {},
      "Call cublasSetWorkspace again after every cublasSetStream.",
      ReplayUnlessDone()};
}

}  // namespace gemmrepro
