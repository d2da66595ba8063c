#include "replay/search/hunt/isolate.h"

#include <algorithm>

#include "core/case/edits.h"
#include "core/case/lt_matmul.h"
#include "proto/read/convert.h"
#include "replay/search/hunt/kinds.h"
#include "replay/search/hunt/plainer.h"
#include "replay/search/minimize.h"

namespace gemmrepro {
namespace {

// The call as cublasLtMatmul makes it, under the algorithm that failed.
std::optional<Case> PinnedForm(const Case& subject, const pb::Outcome& failure) {
  const std::optional<Case> lt = AsLtMatmul(subject);
  if (!lt || !failure.has_algorithm()) return std::nullopt;
  return WithAlgorithm(*lt, ToAlgorithm(failure.algorithm()).config);
}

std::vector<Case> GroupsAsBatches(const Case& subject) {
  std::vector<Case> batches;
  if (subject.subject().groups.empty()) return batches;
  for (Call part : PartsOf(CallOf(subject))) {
    part.entry = Entry::cublasGemmBatchedEx;
    part.group_count = 0;
    batches.push_back(CaseOf(part));
  }
  return batches;
}

Trial TrialOf(const Case& subject, Coverage coverage) {
  const Algorithm& algorithm = subject.call().algorithm;
  Trial trial{subject, {.coverage = coverage, .observe_algorithm = true}};
  if (algorithm.present && !algorithm.has_bytes) trial.options.pinned = algorithm.config;
  return trial;
}

// Nothing where that cannot be done without losing one of `kept`, or breaking a rule.
std::optional<Case> WithoutOnly(const Case& subject, Trait trait, Traits kept) {
  const Traits before = TraitsOf(CallOf(subject));
  if (!before.Has(trait)) return std::nullopt;
  Case plainer = WithoutTrait(subject, trait);
  const Call call = CallOf(plainer);
  const Traits lost = before - TraitsOf(call);
  // Which k is large or ragged depends on the split, so it cannot stand in the way of changing
  // that.
  if (trait == Trait::kSplitK) kept = kept.WithoutSizes();
  if (!lost.Has(trait) || lost - kept != lost || !CheckCall(call).empty()) return std::nullopt;
  return plainer;
}

class Isolator {
 public:
  Isolator(Experiment& experiment, const Confirmation& seen)
      : experiment_(experiment), seen_(seen), best_{experiment.subject(), seen.outcome} {}

  Isolated Run(Coverage coverage) {
    coverage_ = coverage;
    if (!ChooseStart()) return {best_.subject, best_.outcome, TraitsOf(CallOf(best_.subject))};
    std::vector<Trait> open = TraitsOf(CallOf(start_)).List();
    while (!experiment_.lab().Interrupted()) {
      const size_t count = FewestThatFail(open);
      if (count == 0) break;
      best_.needs.Add(open[count - 1]);
      open.resize(count - 1);
    }
    best_.needs.Add(Trait::kGroups, !start_.subject().groups.empty());
    best_.subject = AsItRan(std::move(best_.subject), best_.outcome);
    return best_;
  }

 private:
  bool Fails(const Case& subject) {
    pb::Outcome outcome = experiment_.TryToFail(TrialOf(subject, coverage_), seen_.runs_to_pass);
    // An H100 has carried out a misaligned store, at a wrong address, and not faulted.
    const bool is_silent_form = seen_.outcome.cuda_error() == cuda_error::kMisalignedAddress &&
                                outcome.result() == pb::RESULT_WRONG_RESULT;
    if (!SameManner(outcome, seen_.outcome) && !is_silent_form) return false;
    best_.subject = subject;
    best_.outcome = std::move(outcome);
    return true;
  }

  // As cublasLtMatmul under the algorithm that failed, if the failure survives that. Otherwise
  // each change may also change the algorithm.
  bool ChooseStart() {
    if (!Fails(best_.subject)) {
      coverage_ = Coverage::kEveryIndex;
      if (!Fails(best_.subject)) return false;
    }
    for (const Case& group : GroupsAsBatches(best_.subject)) {
      if (Fails(group)) break;
    }
    if (const std::optional<Case> pinned = PinnedForm(best_.subject, best_.outcome)) Fails(*pinned);
    start_ = best_.subject;
    return true;
  }

  bool IsAccepted(const Case& subject) {
    Trial trial = TrialOf(subject, coverage_);
    trial.options.only_chooses = true;
    return !trial.options.pinned || experiment_.Try(trial).result() == pb::RESULT_NOT_JUDGED;
  }

  // Taking one trait away may add another, as aligning an ld pads it, or free one that was held.
  Case WithOnly(Traits kept) {
    constexpr int kRounds = 2;
    Case subject = start_;
    for (int round = 0; round < kRounds; ++round) {
      std::vector<Trait> dropped = (TraitsOf(CallOf(subject)) - kept).List();
      std::ranges::reverse(dropped);
      for (const Trait trait : dropped) {
        const std::optional<Case> plainer = WithoutOnly(subject, trait, kept);
        if (plainer && IsAccepted(*plainer)) subject = *plainer;
      }
    }
    return subject;
  }

  // How many of `open`, from its start, the call needs to fail. It is known to fail with all.
  size_t FewestThatFail(const std::vector<Trait>& open) {
    Traits kept = best_.needs;
    std::optional<Case> tried;
    for (size_t count = 0; count < open.size(); kept.Add(open[count++])) {
      const Case subject = WithOnly(kept);
      if (subject == best_.subject || (subject != tried && Fails(subject))) return count;
      tried = subject;
    }
    return open.size();
  }

  Experiment& experiment_;
  const Confirmation& seen_;
  Coverage coverage_ = Coverage::kEveryIndex;
  Case start_;
  Isolated best_;
};

}  // namespace

Isolated Isolate(Experiment& experiment, const Confirmation& seen, Coverage coverage) {
  return Isolator(experiment, seen).Run(coverage);
}

bool NeedsAll(Experiment& experiment, const pb::Outcome& failure, Traits traits,
              Coverage coverage) {
  const Case start = PinnedForm(experiment.subject(), failure).value_or(experiment.subject());
  return std::ranges::none_of(traits.List(), [&](Trait trait) {
    const std::optional<Case> plainer = WithoutOnly(start, trait, {});
    return plainer && SameManner(experiment.Try(TrialOf(*plainer, coverage)), failure);
  });
}

}  // namespace gemmrepro
