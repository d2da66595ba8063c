#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "proto/read/bundle.h"
#include "replay/search/hunt/kinds.h"

namespace gemmrepro {

// What became of the runs of one batch. It enters the book whole, or not at all.
struct BatchResult {
  pb::HuntTally tally;
  std::vector<pb::Mark> marks;
  std::vector<Profile> passes;
};

void AddTally(const pb::HuntTally& more, pb::HuntTally& sum);
inline bool IsSweep(const pb::HuntState& state) { return state.plan().sizes_size() > 0; }

// The state of a hunt, which the hunters of all GPUs share. Safe from any thread.
class HuntBook {
 public:
  // A known kind that a failure looks like.
  struct Likeness {
    int kind = 0;
    Traits needs;
    Traits untested;
    int64_t failures = 0;
  };

  // Stores the bundle of a new kind, and returns its name.
  using Keep = std::function<std::string(const pb::Kind&, const Bundle&, const pb::Outcome&)>;
  // Hears of each change.
  using Watch = std::function<void(const pb::HuntState&)>;

  HuntBook(pb::HuntState state, Keep keep, Watch watch);

  pb::HuntState state() const;

  // The number of a batch that no other GPU or shard has.
  int64_t TakeBatch();
  void FinishBatch(int64_t number, const BatchResult& result);
  // For one that was cut short. Another GPU, or the run that resumes the hunt, makes it again.
  void GiveBack(int64_t number, const pb::HuntTally& so_far = {});
  // For one that lies past the end.
  void DropBatch(int64_t number);
  void EndWithHang();
  bool has_hung() const;

  // Where runs are not worth making: they would cost a worker, or mostly fail in a known way.
  std::vector<Region> RegionsToAvoid() const;
  std::optional<Likeness> Recognize(const pb::Manner& manner, const Profile& run) const;
  // Whether such failures have so often not come back that another is not worth a long search.
  bool IsElusive(const pb::Manner& manner) const;

  void AddTo(int kind, const pb::Kind& more);
  // False if it is of no known kind.
  bool AddToItsKind(const pb::Kind& found);
  void AddAsNew(pb::Kind found, const Bundle& bundle, const pb::Outcome& outcome);

 private:
  mutable std::recursive_mutex mutex_;
  pb::HuntState state_;
  bool is_sweep_;
  std::vector<int64_t> to_redo_;  // The batches that an earlier run left unfinished.
  Keep keep_;
  Watch watch_;
};

}  // namespace gemmrepro
