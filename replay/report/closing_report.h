// What `record` says of a run's failures as the program ends.
#pragma once

#include <vector>

#include "replay/record/run_result.h"
#include "replay/report/document.h"
#include "replay/report/summary.pb.h"

namespace gemmrepro {

// Failures of one kind make a group. The first few groups get a verdict each, and the rest a line.
// `summary` is that of `result`.
std::vector<Document> ClosingDocuments(const RunResult& result, const pb::RecordSummary& summary);

}  // namespace gemmrepro
