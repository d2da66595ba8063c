// The hunt on one GPU. It takes a batch of calls, has a worker survey them, and gives the failures
// to triage. When the worker is lost, another goes on with the rest of the batch.
#pragma once

#include "replay/search/hunt/call_source.h"
#include "replay/search/hunt/triage.h"

namespace gemmrepro {

struct HunterOptions {
  int device = 0;
  int lanes = 1;
  bool goes_past_hangs = false;
  bool has_twins = false;  // Other GPUs hunt too.
  // Taken before any GPU begins, so that a slow one is not left without work.
  int64_t first_batch = 0;
  std::function<bool()> is_out_of_time;
};

// Until the time is up, the calls run out, a call hangs, or there is an interruption. Surveys run
// in `field`, and trials in `bench`.
void Hunt(CallSource& source, Lab& field, Lab& bench, HuntBook& book, const HunterOptions& options);

}  // namespace gemmrepro
