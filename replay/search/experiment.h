#pragma once

#include <functional>
#include <string>

#include "proto/read/bundle.h"
#include "replay/lab/lab.h"

namespace gemmrepro {

// How one call is tried.
struct TryOptions {
  bool thorough = false;
  bool timed = false;
  bool observe = false;
  // Lets the heuristic choose the algorithm, under this mask of reductions.
  std::optional<int> heuristic_mask;
  std::optional<int64_t> workspace_bytes;
  std::optional<Config> pinned;
};

// Runs one call of a bundle, and variations of it, in a lab.
class Experiment {
 public:
  Experiment(Lab& lab, const Bundle& bundle, int event);

  Lab& lab() const { return lab_; }
  const Bundle& bundle() const { return bundle_; }
  const Call& call() const { return call_; }
  int64_t trials() const { return trials_; }
  bool has_stored_data() const { return !operands_.empty(); }
  bool uses_stored_data() const { return stored_; }
  void UseStoredData(bool stored) { stored_ = stored && has_stored_data(); }
  // For a failure that shows only when every product is covered.
  void AlwaysThorough() { thorough_ = true; }
  // The same experiment in another lab.
  Experiment In(Lab& lab) const;

  // With no trials in it yet.
  pb::Batch BatchOf(const Call& call, const TryOptions& options) const;
  std::vector<pb::Outcome> Run(const pb::Batch& batch);
  std::vector<pb::Outcome> Repeat(const Call& call, const TryOptions& options, int times);
  pb::Outcome Try(const Call& call, const TryOptions& options = {}) {
    return Repeat(call, options, 1).front();
  }
  // Up to `runs` times, for as long as it passes.
  pb::Outcome TryToFail(const Call& call, const TryOptions& options, int runs);
  // The call as recorded: with its stored operands, and then with exact data if those show nothing.
  // From here on it uses the data that made the call fail.
  pb::Outcome Baseline() { return Baseline(call_, std::nullopt); }
  // The same for another form of the call.
  pb::Outcome Baseline(const Call& call, const std::optional<Config>& pinned);

  // Called after each batch.
  std::function<void()> on_progress;

 private:
  Lab& lab_;
  const Bundle& bundle_;
  int event_;
  Call call_;
  std::string operands_;
  bool stored_ = false;
  bool thorough_ = false;
  int64_t trials_ = 0;
};

}  // namespace gemmrepro
