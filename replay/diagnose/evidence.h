#pragma once

#include <vector>

#include "core/case/axis.h"
#include "core/case/case.h"
#include "replay/lab/trial_results.h"

namespace gemmrepro {

// All that a verdict may rest on: what the bundle recorded, and what trials have shown. Nothing
// else counts, so two readers with the same evidence get the same verdict. It refers to its
// arguments, which must outlive it.
class Evidence {
 public:
  Evidence(const pb::Manifest& of_bundle, const TrialResults& results);

  const pb::Manifest& manifest;
  const TrialResults& trials;

  // The call in question, which is the first that failed in a replay, or else the subject.
  const int event;
  const Call call;
  const pb::Observation& observed;
  const pb::Gpu& gpu;
  const std::vector<Violation> violations;

  // Of this run's bisection, or else of one that the bundle holds. May be empty.
  const pb::Findings& findings;

  // What the call did when it was looked at again: run here, run by a stored bisection, or judged
  // by its stored output. Null if none of those decided anything.
  const pb::Outcome* replayed() const { return replayed_; }
  // Whether that is only a judgement of the stored output, made with no GPU.
  bool OnlyJudged() const { return only_judged_; }

  bool FailedWhenRecorded() const { return gemmrepro::FailedWhenRecorded(manifest, event); }
  // The same, or the output that was stored there has turned out to be wrong.
  bool FailedInProgram() const { return FailedWhenRecorded() || trials.wrong_stored_output; }
  bool FailedWhenReplayed() const { return replayed_ != nullptr && Failed(*replayed_); }
  bool PassedWhenReplayed() const { return replayed_ != nullptr && Passed(*replayed_); }
  bool FailedAnywhere() const { return FailedWhenRecorded() || FailedWhenReplayed(); }
  // Whether it was seen to fail in a process of its own.
  bool FailedAlone() const;
  // Whether the bundle's calls failed when they were run together.
  bool FailedInSequence() const { return trials.is_of_sequence() && FailedWhenReplayed(); }
  // Whether it was wrong again when --verify repeated it in the program, with exact data.
  bool FailedAgainInProgram() const;
  bool PassedAgainInProgram() const {
    return observed.has_confirmation() && !FailedAgainInProgram();
  }
  // Whether the call fails here, but not in the way that the program saw.
  bool MetAnotherFailure() const;
  // Of the failure that was seen alone, or else of that in the program. Empty if it was not
  // measured.
  const pb::Steadiness& steadiness() const;
  bool FlakesWhateverTheCall() const {
    return steadiness().flaky() && steadiness().every_algorithm_failed();
  }
  // Whether the program had only a part of its GPU, and a replay does not have the same.
  bool RanOnAShare() const;
  // Whether the bad memory of the call is the host's, on a GPU that can read that.
  bool MayUseHostMemory() const;
  // Whether --nan saw NaN or Inf come of inputs that were too small to overflow.
  bool InputsCannotOverflow() const {
    return observed.has_can_overflow() && !observed.can_overflow();
  }
  // What cuBLASLt logged as it refused the call. May be empty.
  const std::string& LoggedReason() const;
  // The value that a variable had in the program.
  std::optional<std::string> Variable(std::string_view name) const;
  // Whether the bundle holds the call's output, and this command has not judged it.
  bool HasUnjudgedOutput() const;
  bool WasBisected() const { return findings.has_baseline(); }

  // Whether the bundle was recorded through cuBLASLt's log, which has no statuses.
  bool IsFromLog() const { return manifest.recorded_with().log(); }
  // Whether that log shows the call to have failed before it launched anything.
  bool WasRefusedInLog() const {
    return IsFromLog() && manifest.trigger() == pb::TRIGGER_STATUS && !observed.reached_launch() &&
           call.entry != Entry::other;
  }

  // The failing status, from the recording or else from the replay. 0 for none.
  int Status() const;
  // Whether cuBLAS declined the call, and so ran nothing.
  bool Refused() const;
  // The program went on after that refusal, and the bundle is of a later fault, death or hang.
  bool OutlivedItsRefusal() const;
  // The sticky error of the recorded process. 0 for none.
  int Fault() const;
  // The one launch that faulted, or null where that is not known.
  const pb::Launch* Culprit() const;
  // Whether the faulting kernel is known, and cuBLAS did not launch it.
  bool NamesAnotherKindOfKernel() const;
  // Whether the operand's free was seen, or an earlier call had it in CUDA memory where it no
  // longer is.
  bool WasFreed(Role role) const;

  // A change along this axis that made the failing call pass, or null.
  const pb::Probe* Cure(Axis axis) const;
  // The same, for the alignment of a pointer or of those in an array.
  const pb::Probe* AlignmentCure() const;
  // The first broken rule of this kind, or null.
  const Violation* FirstViolation(Violation::Kind kind) const;

 private:
  const pb::Outcome* replayed_ = nullptr;
  bool only_judged_ = false;
};

}  // namespace gemmrepro
