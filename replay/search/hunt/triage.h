// Turns what a survey saw into kinds. A failure that looks like a known kind is counted. Any other
// is confirmed, isolated, and compared again. A new kind must also fail in a fresh worker.
#pragma once

#include "replay/search/confirm.h"
#include "replay/search/hunt/hunt_book.h"

namespace gemmrepro {

// A run that failed in a survey, or that may have.
struct Lead {
  SurveyedCall call;
  SurveyRun run;
};

class Triage {
 public:
  // The lab is not the one that surveys, which keeps the kernels that it has loaded.
  Triage(Lab& lab, pb::Hello machine, HuntBook& book, int device, bool compares_gpus)
      : lab_(lab),
        machine_(std::move(machine)),
        book_(book),
        device_(device),
        compares_gpus_(compares_gpus) {}

  // Returns the failure as it was confirmed, with its algorithm. Nothing where it did not come
  // back.
  std::optional<pb::Outcome> Examine(const Lead& lead, pb::Outcome failure);
  // Of the runs during which a worker was lost. Returns the same for each.
  std::vector<std::optional<pb::Outcome>> ExamineLoss(const std::vector<Lead>& suspects,
                                                      const pb::Outcome& loss);
  // Keeps the runs during which the GPU hung as one kind, runs none of them, and ends the hunt.
  void EndWithHang(const std::vector<Lead>& suspects);

  // Whether a call has failed here and passed on another GPU. This one then proves nothing more.
  bool gpu_seems_faulty() const { return gpu_seems_faulty_; }

 private:
  Experiment ExperimentOn(Case subject);
  pb::Kind KindOf(const Lead& lead, const pb::Outcome& failure, Traits needs,
                  Traits untested = {}) const;
  std::optional<pb::Outcome> Classify(const Lead& lead, const pb::Outcome& failure);
  bool CountIfKnown(const Lead& lead, const pb::Outcome& failure);
  std::optional<pb::Outcome> FailureInFreshWorker(const Case& subject, const Confirmation& seen);

  bool PassesOnTwin(const Experiment& experiment, const Confirmation& seen);
  void KeepUntried(const std::vector<Lead>& suspects, const pb::Outcome& outcome,
                   const std::string& note, pb::Kind kind);
  void KeepUnconfirmed(const std::vector<Lead>& suspects, const pb::Outcome& failure);

  Lab& lab_;
  pb::Hello machine_;
  HuntBook& book_;
  int device_;
  bool compares_gpus_;
  std::unique_ptr<Lab> twin_;
  bool gpu_seems_faulty_ = false;
};

}  // namespace gemmrepro
