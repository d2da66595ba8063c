#include "replay/search/experiment.h"

#include <unistd.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/call/geometry.h"
#include "proto/read/convert.h"
#include "replay/worker/fidelity.h"

namespace gemmrepro {
namespace {

// For all of a bundle's calls together: one product of about 165,000 cubed. With broadcast
// operands, a call can ask for years of work in little memory.
constexpr int64_t kMostTerms = int64_t{1} << 52;

// An algorithm's bytes mean something only to the very cuBLASLt that made them.
bool IsAnotherBuild(const pb::Environment& recorded, const pb::Environment& here) {
  const auto ours = std::ranges::find(here.libraries(), "libcublasLt", &pb::Library::name);
  if (ours == here.libraries().end() || ours->build_id().empty()) return false;
  bool known = false;
  for (const pb::Library& library : recorded.libraries()) {
    if (library.build_id() == ours->build_id()) return false;
    known |= library.name() == ours->name() && !library.build_id().empty();
  }
  return known;
}

}  // namespace

Experiment::Experiment(Lab& lab, const Bundle& bundle, int event)
    : lab_(lab),
      bundle_(bundle),
      event_(event),
      call_(ToCall(bundle.manifest().events(event).call())) {
  // Through the descriptor, because the bundle may have come from a pipe or from a post.
  if (bundle.HasInputs() && event == static_cast<int>(bundle.manifest().subject()))
    operands_ = Format("/proc/{}/fd/{}", getpid(), bundle.file().descriptor());
}

Experiment Experiment::In(Lab& lab) const {
  Experiment other(lab, bundle_, event_);
  other.stored_ = stored_;
  other.thorough_ = thorough_;
  return other;
}

pb::Batch Experiment::BatchOf(const Call& call, const TryOptions& options) const {
  const pb::Observation& observed = bundle_.manifest().events(event_).observed();
  pb::Batch batch;
  *batch.mutable_call() = ToMessage(call);
  if (!IsAnotherBuild(bundle_.manifest().environment(), lab_.Hello().environment()))
    batch.set_recorded_version(observed.cublas_version());
  batch.set_recorded_capability(
      GpuOf(bundle_.manifest().environment(), observed.device()).compute_capability());
  batch.set_recorded_success(observed.has_status() && observed.status() == status::kSuccess);
  batch.set_operands(stored_ ? operands_ : "");
  batch.set_thorough(options.thorough || thorough_);
  batch.set_timed(options.timed);
  batch.set_observe(options.observe);
  if (options.heuristic_mask) batch.set_heuristic_mask(*options.heuristic_mask);
  return batch;
}

std::vector<pb::Outcome> Experiment::Run(const pb::Batch& batch) {
  std::vector<pb::Outcome> outcomes = lab_.Run(batch);
  trials_ += std::ranges::count_if(
      outcomes, [](const pb::Outcome& x) { return x.result() != pb::RESULT_NOT_RUN; });
  if (on_progress) on_progress();
  return outcomes;
}

std::vector<pb::Outcome> Experiment::Repeat(const Call& call, const TryOptions& options,
                                            int times) {
  pb::Batch batch = BatchOf(call, options);
  for (int i = 0; i < times; ++i) {
    pb::Trial& trial = *batch.add_trials();
    if (options.workspace_bytes) trial.set_workspace_bytes(*options.workspace_bytes);
    if (options.pinned) *trial.mutable_algorithm() = ToMessage(*options.pinned);
  }
  return Run(batch);
}

pb::Outcome Experiment::TryToFail(const Call& call, const TryOptions& options, int runs) {
  pb::Outcome outcome = Try(call, options);
  while (--runs > 0 && outcome.result() == pb::RESULT_PASSED) outcome = Try(call, options);
  return outcome;
}

pb::Outcome Experiment::Baseline(const Call& call, const std::optional<Config>& pinned) {
  const int64_t share = kMostTerms / bundle_.manifest().events_size();
  if (const int64_t terms = TermsOf(call); terms > share) {
    pb::Outcome refusal;
    SetImpossible(Format("it asks for {:.2g} multiply-adds or more, and the limit is {:.2g}",
                         static_cast<double>(terms), static_cast<double>(share)),
                  refusal);
    return refusal;
  }
  const TryOptions options{.thorough = true, .observe = true, .pinned = pinned};
  UseStoredData(true);
  pb::Outcome real = stored_ ? Try(call, options) : pb::Outcome();
  if (IsFailure(real) || real.result() == pb::RESULT_IMPOSSIBLE) return real;
  UseStoredData(false);
  pb::Outcome exact = Try(call, options);
  if (IsFailure(exact) || real.result() != pb::RESULT_PASSED) return exact;
  UseStoredData(true);
  return real;
}

}  // namespace gemmrepro
