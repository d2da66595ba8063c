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
  Triage(Lab& lab, HuntBook& book, int device) : lab_(lab), book_(book), device_(device) {}

  // Returns the failure as it was confirmed, with its algorithm. Nothing where it did not come
  // back.
  std::optional<pb::Outcome> Examine(const Lead& lead, pb::Outcome failure);
  // Of the runs during which a worker was lost. Returns the same for each.
  std::vector<std::optional<pb::Outcome>> ExamineLoss(const std::vector<Lead>& suspects,
                                                      const pb::Outcome& loss);
  // Keeps the suspects as one kind, and runs none of them.
  void KeepUntried(const std::vector<Lead>& suspects, const pb::Outcome& loss, bool is_unconfirmed);

 private:
  Experiment ExperimentOn(Case subject);
  pb::Kind KindOf(const Lead& lead, const pb::Outcome& failure, Traits needs,
                  Traits untested = {}) const;
  std::optional<pb::Outcome> Classify(const Lead& lead, const pb::Outcome& failure);
  bool CountIfKnown(const Lead& lead, const pb::Outcome& failure);
  std::optional<pb::Outcome> FailureInFreshWorker(const Case& subject, const Confirmation& seen);

  Lab& lab_;
  HuntBook& book_;
  int device_;
};

}  // namespace gemmrepro
