#pragma once

#include "replay/record/run_result.h"
#include "replay/report/summary.pb.h"

namespace gemmrepro {

// All but how the program ended. It reads the bundles of the failures, for their verdicts.
pb::RecordSummary SummaryOf(const RunResult& result, const Options& options);
void AddOtherRanks(const pb::RecordSummary& others, pb::RecordSummary& summary);
// Says under `unchecked` how many of the job's ranks it does not cover.
void NoteMissingRanks(int world_size, pb::RecordSummary& summary);

}  // namespace gemmrepro
