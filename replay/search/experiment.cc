#include "replay/search/experiment.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "core/call/geometry.h"

namespace gemmrepro {
namespace {

// For all of a bundle's calls together: one product of about 165,000 cubed. With broadcast
// operands, a call can ask for years of work in little memory.
constexpr int64_t kMostTerms = int64_t{1} << 52;

std::vector<std::string> LtBuildIds(const pb::Environment& environment) {
  std::vector<std::string> ids;
  for (const pb::Library& library : environment.libraries()) {
    if (library.name() == "libcublasLt" && !library.build_id().empty())
      ids.push_back(library.build_id());
  }
  return ids;
}

}  // namespace

Specimen SpecimenOf(const Bundle& bundle, int event) {
  const pb::Manifest& manifest = bundle.manifest();
  const pb::Observation& observed = manifest.events(event).observed();
  Specimen specimen{
      .subject = OnlyStep(bundle.calls(), event),
      .provenance = {.cublas_version = observed.cublas_version(),
                     .capability =
                         GpuOf(manifest.environment(), observed.device()).compute_capability(),
                     .was_accepted = ReturnedSuccess(observed),
                     .reads_host_memory =
                         GpuOf(manifest.environment(), observed.device()).reads_host_memory()},
      .lt_build_ids = LtBuildIds(manifest.environment()),
      .under_pytorch = MadeByPyTorch(manifest, event),
      .pytorch_version = PyTorchVersionOf(manifest.environment()),
      .was_seen_to_fail = FailedWhenRecorded(manifest, event),
      .calls_in_bundle = manifest.events_size()};
  // Through the descriptor, because the bundle may have come from a pipe or from a post.
  if (bundle.HasInputs() && event == static_cast<int>(manifest.subject()))
    specimen.operands = Format("/proc/{}/fd/{}", getpid(), bundle.file().descriptor());
  return specimen;
}

Experiment Experiment::In(Lab& lab) const {
  Experiment other(lab, specimen_);
  other.uses_stored_data_ = uses_stored_data_;
  other.covers_every_product_ = covers_every_product_;
  other.uses_fresh_workers_ = uses_fresh_workers_;
  return other;
}

bool Experiment::LabHasAnotherBuild() const {
  const std::vector<std::string>& recorded = specimen_.lt_build_ids;
  const std::vector<std::string> here = LtBuildIds(lab_.Hello().environment());
  return !here.empty() && !recorded.empty() && std::ranges::count(recorded, here.front()) == 0;
}

std::vector<pb::Outcome> Experiment::RunEachInAFreshWorker(Batch batch) {
  std::vector<pb::Outcome> outcomes;
  batch.side_by_side = false;
  for (const TrialOptions& options : std::exchange(batch.trials, {})) {
    batch.trials = {options};
    lab_.Refresh();
    outcomes.push_back(lab_.Run(batch).front());
  }
  return outcomes;
}

std::vector<pb::Outcome> Experiment::Run(const Case& subject, std::vector<TrialOptions> trials,
                                         bool side_by_side) {
  Batch batch{subject, std::move(trials), specimen_.provenance,
              uses_stored_data_ ? specimen_.operands : "", side_by_side};
  // An algorithm's bytes mean something only to the very cuBLASLt that made them.
  if (LabHasAnotherBuild()) batch.provenance.cublas_version = 0;
  for (TrialOptions& options : batch.trials) {
    if (covers_every_product_ && options.coverage == Coverage::kEveryIndex)
      options.coverage = Coverage::kEveryProduct;
  }
  std::vector<pb::Outcome> outcomes =
      uses_fresh_workers_ ? RunEachInAFreshWorker(std::move(batch)) : lab_.Run(batch);
  trials_run_ +=
      std::ssize(outcomes) - std::ranges::count(outcomes, pb::RESULT_NOT_RUN, &pb::Outcome::result);
  if (on_progress) on_progress();
  return outcomes;
}

std::vector<pb::Outcome> Experiment::Repeat(const Trial& trial, int times) {
  return Run(trial.subject, std::vector(times, trial.options));
}

pb::Outcome Experiment::TryControl(const Case& control) {
  pb::Outcome outcome = lab_.Run({control, {{}}}).front();
  if (outcome.result() != pb::RESULT_NOT_RUN) ++trials_run_;
  return outcome;
}

pb::Outcome Experiment::TryToFail(const Trial& trial, int runs) {
  pb::Outcome outcome = Try(trial);
  for (int run = 1; run < runs && Passed(outcome); ++run) {
    outcome = Try(trial);
    has_flaked_ |= Failed(outcome);
  }
  return outcome;
}

pb::Outcome Experiment::Baseline(const Case& form, const std::optional<Config>& pinned) {
  const int64_t limit = kMostTerms / specimen_.calls_in_bundle;
  int64_t terms = TermsOf(CallOf(form));
  for (const uint32_t step : StepsOf(form.sequence))
    terms = std::max(terms, TermsOf(CallOf(form, static_cast<int>(step))));
  if (terms > limit) {
    pb::Outcome refusal;
    SetImpossible(Format("it asks for {:.2g} multiply-adds or more, and the limit is {:.2g}",
                         static_cast<double>(terms), static_cast<double>(limit)),
                  refusal);
    return refusal;
  }
  const Trial trial{
      form, {.coverage = Coverage::kEveryProduct, .observe_algorithm = true, .pinned = pinned}};
  UseStoredData(true);
  pb::Outcome with_stored = uses_stored_data_ ? Try(trial) : pb::Outcome();
  if (Failed(with_stored) || with_stored.result() == pb::RESULT_IMPOSSIBLE) return with_stored;
  UseStoredData(false);
  pb::Outcome with_exact = Try(trial);
  if (Failed(with_exact) || !Passed(with_stored)) return with_exact;
  UseStoredData(true);
  return with_stored;
}

}  // namespace gemmrepro
