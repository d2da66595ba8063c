// What the rules of a verdict look at, and the rules themselves.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/call/call.h"
#include "proto/read/queries.h"
#include "replay/report/report.pb.h"

namespace gemmrepro {

struct Evidence {
  explicit Evidence(const pb::Report& source);

  const pb::Report& report;
  const pb::Manifest& manifest;
  const pb::Observation& observed;
  const pb::Environment& environment;
  const Call call;
  const pb::Findings& findings;
  // Of running the call again, here or in a stored bisection. Null if it was not run.
  const pb::Outcome* replayed;
  const pb::Gpu& gpu;

  bool FailedWhenRecorded() const;
  bool FailedWhenReplayed() const;
  // `replayed` is of the stored output, judged with no GPU.
  bool OnlyJudged() const {
    return replayed == &report.outcome() && !report.machine().no_gpu().empty();
  }
  // Whether it was seen to fail in a process of its own.
  bool FailedAlone() const {
    return OnlyJudged() ? IsFailure(findings.baseline()) : FailedWhenReplayed();
  }
  // When --verify made the call again, with exact data.
  bool FailedAgainInProgram() const {
    return observed.confirmation().wrong() > 0 || observed.confirmation().unwritten() > 0;
  }
  bool Failed() const { return FailedWhenRecorded() || FailedWhenReplayed(); }
  // The failing status, from the recording or else from the replay. 0 for none.
  int Status() const;
  bool Refused() const;
  // The sticky error of the recorded process. 0 for none.
  int Fault() const;
  // A passing probe of one axis, or null.
  const pb::Probe* Cure(std::string_view axis) const;
  const pb::Violation* Violation(pb::Cause cause) const;
  // "gemmrepro replay FILE".
  std::string Command(std::string_view name) const;
};

// The usual causes that the evidence excludes, as a sentence.
std::string RuledOut(const Evidence& evidence);
pb::Verdict MakeVerdict(pb::Cause cause, pb::Confidence confidence, std::string summary,
                        const std::vector<std::string>& evidence, std::string advice,
                        std::string next_command);

// Each gives a verdict or nothing. They are asked in this order.
using MaybeVerdict = std::optional<pb::Verdict>;
MaybeVerdict NoDevice(const Evidence& evidence);
MaybeVerdict InvalidArguments(const Evidence& evidence);
MaybeVerdict OutOfBounds(const Evidence& evidence);
MaybeVerdict EarlierKernel(const Evidence& evidence);
MaybeVerdict LibraryTooOld(const Evidence& evidence);
MaybeVerdict OutOfMemory(const Evidence& evidence);
MaybeVerdict Misaligned(const Evidence& evidence);
MaybeVerdict BrokenRule(const Evidence& evidence);
MaybeVerdict MixedLibraries(const Evidence& evidence);
MaybeVerdict Unsupported(const Evidence& evidence);
MaybeVerdict Numerics(const Evidence& evidence);
MaybeVerdict WorkspaceLifetime(const Evidence& evidence);
MaybeVerdict LibraryBug(const Evidence& evidence);
pb::Verdict Undetermined(const Evidence& evidence);

// What is wrong with a stack, whether or not a call has failed on it.
MaybeVerdict CheckDevice(const pb::Environment& environment, int cublas_version);
MaybeVerdict CheckLibraryPair(const pb::Environment& environment);
MaybeVerdict CheckLibraryAge(const pb::Environment& environment, const pb::Gpu& gpu,
                             int cublas_version);

}  // namespace gemmrepro
