#include "replay/search/hunt/hunter.h"

#include <algorithm>
#include <future>

#include "core/base/error.h"
#include "core/call/placement.h"
#include "core/rules/known_bugs.h"
#include "proto/read/convert.h"

namespace gemmrepro {
namespace {

struct NumberedBatch {
  int64_t number = 0;
  std::optional<std::vector<Prey>> calls;
};

void CountCoverage(const Call& call, Traits traits, int64_t runs, pb::HuntTally& tally) {
  (*tally.mutable_entries())[static_cast<int>(call.entry)] += runs;
  (*tally.mutable_input_types())[call.matrices[Role::a].type] += runs;
  (*tally.mutable_epilogues())[static_cast<int>(call[Setting::epilogue])] += runs;
  for (const Trait trait : traits.List())
    (*tally.mutable_traits())[static_cast<int>(trait)] += runs;
}

class Hunter {
 public:
  Hunter(Lab& field, Lab& bench, HuntBook& book, const HunterOptions& options)
      : field_(field),
        book_(book),
        options_(options),
        bench_(bench),
        triage_(bench, field.Hello(), book, options.device, options.has_twins),
        gpu_(GpuOf(field.Hello().environment(), 0)) {}

  void Run(CallSource& source) {
    // The next batch is drawn while the GPU works on this one.
    const auto draw = [&](int64_t number) {
      return std::async(std::launch::async,
                        [&source, number] { return NumberedBatch{number, source.Batch(number)}; });
    };
    for (std::future<NumberedBatch> next = draw(options_.first_batch);;) {
      NumberedBatch batch = next.get();
      if (!batch.calls) return book_.DropBatch(batch.number);
      if (IsStopped()) return book_.GiveBack(batch.number);
      next = draw(book_.TakeBatch());
      result_ = {};
      if (Work(std::move(*batch.calls)))
        book_.FinishBatch(batch.number, result_);
      else
        book_.GiveBack(batch.number, result_.tally);
    }
  }

 private:
  bool IsSpoiled() const { return bench_.Interrupted() || triage_.gpu_seems_faulty(); }
  bool IsStopped() const { return IsSpoiled() || book_.has_hung() || options_.is_out_of_time(); }

  // As many as leave most of the GPU's memory free.
  int LanesFor(const std::vector<Prey>& calls) const {
    int64_t largest = 1;
    for (const Prey& prey : calls)
      largest = std::max(largest, BytesOfMatrices(prey.call.subject.call()));
    return static_cast<int>(
        std::clamp<int64_t>(gpu_.memory_bytes() / 4 / largest, 1, options_.lanes));
  }

  void Mark(const Prey& prey, Result result, const pb::Algorithm* algorithm = nullptr) {
    pb::Mark& mark = result_.marks.emplace_back();
    mark.set_call(prey.number);
    mark.set_result(static_cast<pb::Result>(result));
    if (algorithm != nullptr) *mark.mutable_algorithm() = *algorithm;
  }

  void MarkFailure(const Prey& prey, const std::optional<pb::Outcome>& confirmed) {
    if (!confirmed) return Mark(prey, Result::kNotJudged);
    Mark(prey, ResultOf(*confirmed),
         confirmed->has_algorithm() ? &confirmed->algorithm() : nullptr);
  }

  void Count(const Prey& prey, const std::vector<SurveyRun>& runs) {
    const Call call = CallOf(prey.call.subject);
    const Traits of_arguments = TraitsOfArguments(call);
    pb::HuntTally& tally = result_.tally;
    tally.set_calls(tally.calls() + 1);
    int64_t checked = 0;
    for (const SurveyRun& run : runs) {
      ++(*tally.mutable_results())[static_cast<int>(run.result)];
      if (run.result != Result::kPassed && !IsFailure(run.result)) {
        Mark(prey, run.result);
        continue;
      }
      ++checked;
      const Profile profile = ProfileOf(call, of_arguments, run.algorithm);
      if (run.result == Result::kPassed) result_.passes.push_back(profile);
      if (run.algorithm.present) ++(*tally.mutable_algorithms())[profile.algorithm];
      for (const Trait trait : (profile.traits - of_arguments).List())
        ++(*tally.mutable_traits())[static_cast<int>(trait)];
    }
    if (checked == 0) return;
    CountCoverage(call, of_arguments, checked, tally);
    (*tally.mutable_devices())[options_.device] += checked;
  }

  void TakeFinished(const Prey& prey, const CallSurvey& survey) {
    Count(prey, survey.runs);
    auto failure = survey.failures.begin();
    for (const SurveyRun& run : survey.runs) {
      if (IsFailure(run.result)) MarkFailure(prey, triage_.Examine({prey.call, run}, *failure++));
    }
  }

  // Notes in `is_done` the suspects that are not to be surveyed again.
  void TakeLoss(const std::vector<Prey>& calls, const SurveyResult& survey,
                std::vector<bool>& is_done) {
    result_.tally.set_lost_workers(result_.tally.lost_workers() + 1);
    if (survey.suspects.empty())
      throw Error("a worker was lost outside any call, so the GPU or its driver may be at fault");
    std::vector<Lead> leads;
    for (const SurveySuspect& x : survey.suspects) leads.push_back({calls[x.call].call, x.run});
    std::vector<std::optional<pb::Outcome>> failures(leads.size());
    if (survey.loss.result() == pb::RESULT_HANG && !options_.goes_past_hangs) {
      triage_.EndWithHang(leads);
    } else {
      failures = triage_.ExamineLoss(leads, survey.loss);
    }
    const bool is_explained = std::ranges::any_of(failures, [](const auto& x) { return !!x; });
    for (size_t i = 0; i < leads.size(); ++i) {
      if (is_explained && !failures[i]) continue;
      const Prey& prey = calls[survey.suspects[i].call];
      is_done[survey.suspects[i].call] = true;
      leads[i].run.result = ResultOf(survey.loss);
      if (failures[i]) Count(prey, {leads[i].run});
      MarkFailure(prey, failures[i]);
    }
  }

  SurveyResult Survey(const std::vector<Prey>& calls) {
    SurveyRequest request{.avoided = book_.RegionsToAvoid(), .lanes = LanesFor(calls)};
    request.calls.reserve(calls.size());
    for (const Prey& prey : calls) request.calls.push_back(prey.call);
    const double start = field_.Seconds();
    SurveyResult survey = field_.Survey(request);
    pb::HuntTally& tally = result_.tally;
    tally.set_seconds_surveying(tally.seconds_surveying() + field_.Seconds() - start);
    tally.set_seconds_lost(tally.seconds_lost() + survey.seconds_lost);
    return survey;
  }

  // False if it was stopped before the end.
  bool Work(std::vector<Prey> calls) {
    std::erase_if(calls, [&](const Prey& prey) {
      if (!MayHang(CallOf(prey.call.subject), field_.Hello().cublas_version(),
                   gpu_.compute_capability()))
        return false;
      result_.tally.set_excluded(result_.tally.excluded() + 1);
      Mark(prey, Result::kNotRun);
      return true;
    });
    while (!calls.empty() && !IsStopped()) {
      const SurveyResult survey = Survey(calls);
      std::vector<bool> is_done(calls.size());
      // A hang comes first, since it ends the hunt on the other GPUs too.
      if (Failed(survey.loss)) TakeLoss(calls, survey, is_done);
      for (const CallSurvey& finished : survey.finished) {
        TakeFinished(calls[finished.call], finished);
        is_done[finished.call] = true;
      }
      std::vector<Prey> rest;
      for (size_t i = 0; i < calls.size(); ++i) {
        if (!is_done[i]) rest.push_back(std::move(calls[i]));
      }
      calls = std::move(rest);
    }
    if (const std::optional<Trial> hung = bench_.TrialThatHung()) {
      Algorithm algorithm = hung->subject.call().algorithm;
      if (hung->options.pinned) algorithm = {.config = *hung->options.pinned, .present = true};
      triage_.EndWithHang({{{hung->subject}, {algorithm}}});
    }
    return calls.empty() && !IsSpoiled();
  }

  Lab& field_;
  HuntBook& book_;
  const HunterOptions& options_;
  Lab& bench_;
  Triage triage_;
  pb::Gpu gpu_;
  BatchResult result_;
};

}  // namespace

void Hunt(CallSource& source, Lab& field, Lab& bench, HuntBook& book,
          const HunterOptions& options) {
  Hunter(field, bench, book, options).Run(source);
}

}  // namespace gemmrepro
