// Verdicts that rest on the order of the program's launches, waits and frees.
#include "proto/read/convert.h"
#include "proto/read/manifest.h"
#include "replay/diagnose/rules.h"

namespace gemmrepro {

MaybeVerdict UnorderedWrites(const Evidence& evidence) {
  const pb::Manifest& manifest = evidence.manifest;
  if (!manifest.has_rival() ||
      !MayRunTogether(ReadSequence(manifest), manifest.rival().event(), manifest.subject()))
    return std::nullopt;
  const bool is_workspace = FindRole(manifest.rival().role()) == Role::workspace;
  return Verdict{is_workspace ? pb::CAUSE_WORKSPACE_LIFETIME : pb::CAUSE_STREAM_RACE,
                 evidence.FailedInSequence() ? pb::CONFIDENCE_CERTAIN : pb::CONFIDENCE_LIKELY,
                 reason::UnorderedWrites{is_workspace}};
}

// The call may well have finished by then, unseen.
MaybeVerdict UnmappedWhileQueued(const Evidence& evidence) {
  const std::optional<Role> role = FindRole(evidence.observed.freed().role());
  if (!role || !evidence.observed.freed().after_call() || evidence.NamesAnotherKindOfKernel() ||
      evidence.Fault() != cuda_error::kIllegalAddress || evidence.FailedAlone())
    return std::nullopt;
  const pb::Launch* culprit = evidence.Culprit();
  const bool faulted = culprit != nullptr && culprit->by() == pb::ISSUER_GEMM;
  return Verdict{*role == Role::workspace ? pb::CAUSE_WORKSPACE_LIFETIME : pb::CAUSE_OUT_OF_BOUNDS,
                 faulted ? pb::CONFIDENCE_LIKELY : pb::CONFIDENCE_POSSIBLE,
                 reason::UnmappedWhileQueued{*role}};
}

}  // namespace gemmrepro
