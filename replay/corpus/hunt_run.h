// A hunt on all the GPUs of one machine, from its state in a folder to its state at the end.
#pragma once

#include <functional>

#include "replay/corpus/hunt_folder.h"
#include "replay/lab/pool.h"

namespace gemmrepro {

struct HuntOptions {
  PoolOptions pool;
  std::vector<int> devices;  // Empty for all.
  int lanes = 0;             // On each GPU. 0 for as many as suit the processor.
  bool goes_past_hangs = false;
  // For minimizing one kind, and again for bisecting it. With 0 neither is done.
  double seconds_to_study = 0;
  std::function<void(const pb::HuntState&)> on_progress;
  std::function<void(const pb::Kind&, const pb::HuntState&)> on_new_kind;
  std::function<void(const pb::Kind&)> on_study;
};

// Throws Error if the state is of another kind of GPU or cuBLAS.
void RunHuntIn(const HuntFolder& folder, const HuntOptions& options, pb::HuntState& state);

}  // namespace gemmrepro
