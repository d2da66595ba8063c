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
  bool FailedWhenReplayed() const { return replayed_ != nullptr && Failed(*replayed_); }
  bool PassedWhenReplayed() const { return replayed_ != nullptr && Passed(*replayed_); }
  bool FailedAnywhere() const { return FailedWhenRecorded() || FailedWhenReplayed(); }
  // Whether it was seen to fail in a process of its own.
  bool FailedAlone() const;
  // Whether it was wrong again when --verify repeated it in the program, with exact data.
  bool FailedAgainInProgram() const;
  bool WasBisected() const { return findings.has_baseline(); }

  // The failing status, from the recording or else from the replay. 0 for none.
  int Status() const;
  // Whether cuBLAS declined the call, and so ran nothing.
  bool Refused() const;
  // The sticky error of the recorded process. 0 for none.
  int Fault() const;
  // Whether an earlier call had this operand's buffer in CUDA memory, where it no longer is.
  bool WasFreed(Role role) const;

  // A change along this axis that made the failing call pass, or null.
  const pb::Probe* Cure(Axis axis) const;
  // The first broken rule of this kind, or null.
  const Violation* FirstViolation(Violation::Kind kind) const;

 private:
  const pb::Outcome* replayed_ = nullptr;
  bool only_judged_ = false;
};

}  // namespace gemmrepro
