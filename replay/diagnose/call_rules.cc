// Verdicts that blame the call's own arguments or memory.
#include <algorithm>

#include "core/call/geometry.h"
#include "core/oracle/judgeable.h"
#include "replay/diagnose/evidence.h"
#include "replay/report/phrases.h"

namespace gemmrepro {
namespace {

pb::Verdict OfViolation(const Evidence& evidence, const pb::Violation& violation,
                        std::string_view lead, pb::Confidence confidence) {
  const bool settled =
      violation.cause() == pb::CAUSE_INVALID_ARGUMENTS || evidence.findings.has_baseline();
  std::vector<std::string> others;
  std::vector<std::string> fixes = {violation.fix()};
  for (const pb::Violation& other : evidence.report.violations()) {
    if (other.cause() != violation.cause() || &other == &violation) continue;
    others.push_back(Format("Also, {}.", other.rule()));
    if (std::ranges::count(fixes, other.fix()) == 0) fixes.push_back(other.fix());
  }
  return MakeVerdict(
      violation.cause(), confidence, Format("{}: {}.", lead, violation.rule()), others,
      Format("Use {}. If a framework makes the call, report it there with this bundle.",
             Enumerate(fixes)),
      evidence.Command(settled ? "share" : "bisect"));
}

std::string BoundsText(const Call& call, Role role) {
  const Pointer& pointer = call.pointers[role];
  const std::string_view label = ShownAs(call, role).label;
  if (!IsOutOfBounds(call, role))
    return Format("a pointer in the array of {} is not to enough GPU memory", label);
  if (UseOf(call, role) == Use::kHost)
    return Format("{} is in GPU memory, and the pointer mode says that it is on the host", label);
  if (pointer.memory == Memory::kNotCuda)
    return Format("{} is not in GPU memory: it is a host pointer, or it was freed", label);
  return Format("{} needs {}, and its allocation ends after {}", label,
                Count(ExtentOf(call, role).high, "byte"), Digits(pointer.available));
}

std::string_view BoundsAdvice(const Call& call, Role role) {
  const bool not_cuda = call.pointers[role].memory == Memory::kNotCuda;
  if (UseOf(call, role) == Use::kHost || (not_cuda && (role == Role::alpha || role == Role::beta)))
    return "Set the pointer mode that fits where alpha and beta are: on the host, or on the "
           "device.";
  return not_cuda ? "Pass memory from cudaMalloc. In PyTorch, move the tensor with .cuda(), and "
                    "keep it alive until the call has finished."
                  : "Check the sizes, leading dimensions and strides against the allocation.";
}

}  // namespace

MaybeVerdict InvalidArguments(const Evidence& evidence) {
  const pb::Violation* violation = evidence.Violation(pb::CAUSE_INVALID_ARGUMENTS);
  if (violation == nullptr) return std::nullopt;
  // A status of success says nothing for arguments that describe no product.
  const bool accepted = evidence.observed.has_status() && !evidence.FailedWhenRecorded() &&
                        evidence.report.outcome().result() != pb::RESULT_INVALID &&
                        !AnyPart(evidence.call, [](const Call& x) { return !IsWellFormed(x); });
  const bool passed = evidence.replayed != nullptr ? !evidence.FailedWhenReplayed() : accepted;
  if ((passed && !evidence.Refused()) ||
      (evidence.observed.error_before() != 0 && !evidence.Refused()))
    return std::nullopt;
  return OfViolation(evidence, *violation, "The call's arguments are invalid",
                     pb::CONFIDENCE_CERTAIN);
}

MaybeVerdict OutOfBounds(const Evidence& evidence) {
  const std::optional<Role> role = FirstOutOfBounds(evidence.call);
  if (!role || evidence.observed.error_before() != 0 || evidence.Refused()) return std::nullopt;
  const bool not_cuda = evidence.call.pointers[*role].memory == Memory::kNotCuda;
  // Some machines let the GPU read plain host memory.
  if (not_cuda && !evidence.Failed()) return std::nullopt;
  if (*role == Role::workspace && not_cuda) {
    return MakeVerdict(pb::CAUSE_WORKSPACE_LIFETIME, pb::CONFIDENCE_CERTAIN,
                       "The workspace was no longer allocated when the call used it.", {},
                       "Keep the workspace for as long as the handle uses it, or set a new one "
                       "with cublasSetWorkspace.",
                       evidence.Command("share"));
  }
  const int later = evidence.manifest.events_size() - 1 - evidence.report.event();
  return MakeVerdict(pb::CAUSE_OUT_OF_BOUNDS, pb::CONFIDENCE_CERTAIN,
                     Format("The call was given bad memory: {}.", BoundsText(evidence.call, *role)),
                     {later > 0 && evidence.Fault() != 0
                          ? "The error showed only in a later call, which is innocent."
                          : ""},
                     std::string(BoundsAdvice(evidence.call, *role)),
                     evidence.Command(evidence.replayed != nullptr ? "share" : "replay"));
}

MaybeVerdict Misaligned(const Evidence& evidence) {
  if (!evidence.Failed()) return std::nullopt;
  if (const pb::Violation* violation = evidence.Violation(pb::CAUSE_MISALIGNED))
    return OfViolation(evidence, *violation, "A pointer is misaligned", pb::CONFIDENCE_LIKELY);
  const pb::Probe* cure = evidence.Cure("alignment");
  // A wrong result that moves with alignment is still the library's fault.
  if (cure == nullptr ||
      (!evidence.Refused() && evidence.replayed->cuda_error() != cuda_error::kMisalignedAddress))
    return std::nullopt;
  return MakeVerdict(
      pb::CAUSE_MISALIGNED, pb::CONFIDENCE_CERTAIN,
      Format("The call fails only for its pointers' alignment: it passes with {}.", cure->change()),
      {KnownBugText(evidence.findings)},
      "Give that buffer memory of its own; in PyTorch, .clone() it. With cuBLASLt, tell the "
      "heuristic the true alignment.",
      evidence.Command("share"));
}

MaybeVerdict BrokenRule(const Evidence& evidence) {
  const pb::Violation* violation = evidence.Violation(pb::CAUSE_UNSUPPORTED);
  if (violation == nullptr || !evidence.Refused()) return std::nullopt;
  return OfViolation(
      evidence, *violation, "cuBLAS has no kernel for this call",
      evidence.FailedWhenReplayed() ? pb::CONFIDENCE_CERTAIN : pb::CONFIDENCE_LIKELY);
}

MaybeVerdict Unsupported(const Evidence& evidence) {
  if (!evidence.Refused() || (evidence.replayed != nullptr && !evidence.FailedWhenReplayed()))
    return std::nullopt;
  const bool too_little_workspace = evidence.replayed != nullptr &&
                                    evidence.Status() == status::kInvalidValue &&
                                    evidence.findings.workaround().axis() == "workspace";
  if (too_little_workspace) {
    return MakeVerdict(pb::CAUSE_INVALID_ARGUMENTS, pb::CONFIDENCE_CERTAIN,
                       "The workspace is smaller than the chosen algorithm needs.", {},
                       Format("It passes with {}.", evidence.findings.workaround().change()),
                       evidence.Command("share"));
  }
  if (evidence.Status() == status::kInvalidValue) return std::nullopt;
  const bool cured = evidence.findings.has_workaround();
  return MakeVerdict(
      pb::CAUSE_UNSUPPORTED,
      cured                           ? pb::CONFIDENCE_CERTAIN
      : evidence.FailedWhenReplayed() ? pb::CONFIDENCE_LIKELY
                                      : pb::CONFIDENCE_POSSIBLE,
      "cuBLAS refuses the call: it has no kernel for this combination of types, layout and "
      "alignment.",
      {"The call breaks no documented rule.", KnownBugText(evidence.findings)},
      cured ? Format("It is accepted with {}.", evidence.findings.workaround().change())
            : "A bisection finds the nearest call that cuBLAS accepts.",
      evidence.Command(evidence.findings.has_baseline() ? "share" : "bisect"));
}

MaybeVerdict WorkspaceLifetime(const Evidence& evidence) {
  const bool ran = evidence.replayed != nullptr && !evidence.OnlyJudged();
  const bool passes_alone = !evidence.FailedAlone() && (ran || !evidence.FailedAgainInProgram());
  if (!evidence.FailedWhenRecorded() || !passes_alone || evidence.Refused()) return std::nullopt;
  const pb::Confidence confidence =
      ran || evidence.observed.has_confirmation() ? pb::CONFIDENCE_LIKELY : pb::CONFIDENCE_POSSIBLE;
  const auto shares = [&](const pb::Event& other) {
    const pb::Observation& x = other.observed();
    return x.workspace() != 0 && x.workspace() == evidence.observed.workspace() &&
           x.stream() != evidence.observed.stream();
  };
  const auto other = std::ranges::find_if(evidence.manifest.events(), shares);
  if (other != evidence.manifest.events().end()) {
    return MakeVerdict(pb::CAUSE_WORKSPACE_LIFETIME, confidence,
                       "One workspace was in use on two streams, so their calls could overwrite "
                       "each other's partial results.",
                       {Format("Calls {} and {} had the same workspace and different streams.",
                               other->observed().sequence(), evidence.observed.sequence())},
                       "Give each stream a workspace of its own.",
                       evidence.Command(evidence.replayed != nullptr ? "share" : "replay"));
  }
  if (!evidence.call.workspace_dropped || !evidence.call.in_graph_capture) return std::nullopt;
  return MakeVerdict(
      pb::CAUSE_WORKSPACE_LIFETIME, confidence,
      "cublasSetStream dropped the workspace, so the captured call had to allocate one of its own.",
      {}, "Call cublasSetWorkspace again after every cublasSetStream.",
      evidence.Command(evidence.replayed != nullptr ? "share" : "replay"));
}

}  // namespace gemmrepro
