#pragma once

#include <functional>
#include <string>
#include <vector>

#include "proto/read/bundle.h"
#include "replay/lab/lab.h"

namespace gemmrepro {

// One call to study, and what a search needs to know of where it came from.
struct Specimen {
  Case subject;
  Provenance provenance;
  std::vector<std::string> lt_build_ids;  // Of the copies of libcublasLt that the program had.
  std::string operands;                   // See Batch. Empty if no inputs are stored.
  bool under_pytorch = false;
  int pytorch_version = 0;
  bool was_seen_to_fail = false;
  int calls_in_bundle = 1;  // They share one limit on their work.
};

// Its stored operands are read through the bundle, which must stay open.
Specimen SpecimenOf(const Bundle& bundle, int event);

// Runs a specimen, and variations of it, in a lab. It remembers which data makes the call fail.
class Experiment {
 public:
  Experiment(Lab& lab, Specimen specimen) : lab_(lab), specimen_(std::move(specimen)) {}

  Lab& lab() const { return lab_; }
  const Specimen& specimen() const { return specimen_; }
  const Case& subject() const { return specimen_.subject; }
  int64_t trials_run() const { return trials_run_; }
  void CountTrials(int64_t of_another) { trials_run_ += of_another; }

  // Whether TryToFail() has seen one trial pass and then fail.
  bool has_flaked() const { return has_flaked_; }

  bool has_stored_data() const { return !specimen_.operands.empty(); }
  bool uses_stored_data() const { return uses_stored_data_; }
  void UseStoredData(bool use) { uses_stored_data_ = use && has_stored_data(); }
  // For a failure that shows only when every product is covered.
  void AlwaysCoverEveryProduct() { covers_every_product_ = true; }

  // For a failure that shows only as the first GEMM of a process.
  void AlwaysUseFreshWorkers() { uses_fresh_workers_ = true; }
  bool uses_fresh_workers() const { return uses_fresh_workers_; }

  // The same experiment in another lab.
  Experiment In(Lab& lab) const;

  std::vector<pb::Outcome> Run(const Case& subject, std::vector<TrialOptions> trials,
                               bool side_by_side = false);
  std::vector<pb::Outcome> Repeat(const Trial& trial, int times);
  pb::Outcome Try(const Trial& trial) { return Repeat(trial, 1).front(); }
  // Of an unrelated call, which gets generated data and the worker as it is.
  pb::Outcome TryControl(const Case& control);
  // Up to `runs` times, for as long as it passes.
  pb::Outcome TryToFail(const Trial& trial, int runs);

  // The call as recorded: with its stored operands, and then with exact data if those show nothing.
  // From here on the experiment uses the data that made the call fail.
  pb::Outcome Baseline() { return Baseline(subject(), std::nullopt); }
  // The same for another form of the call.
  pb::Outcome Baseline(const Case& form, const std::optional<Config>& pinned);

  // Called after each batch.
  std::function<void()> on_progress;

 private:
  bool LabHasAnotherBuild() const;
  std::vector<pb::Outcome> RunEachInAFreshWorker(Batch batch);

  Lab& lab_;
  Specimen specimen_;
  bool uses_stored_data_ = false;
  bool covers_every_product_ = false;
  bool uses_fresh_workers_ = false;
  bool has_flaked_ = false;
  int64_t trials_run_ = 0;
};

}  // namespace gemmrepro
