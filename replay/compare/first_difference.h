// Finds the first GEMM that differs between the traces of two processes, and of which kind that is.
#pragma once

#include "core/base/one_of.h"
#include "proto/read/trace.h"
#include "replay/compare/trace_comparison.pb.h"

namespace gemmrepro {

pb::ProcessComparison FindFirstDifference(TraceReader& first, TraceReader& second);

// Whether a difference may hide in the part that was read: in GEMMs that were not compared, or in
// their order.
bool HasGaps(const pb::ProcessComparison& process);

inline bool NamesAGemm(pb::Divergence divergence) {
  return !IsOneOf(divergence, pb::DIVERGENCE_NOTHING_COMPARED, pb::DIVERGENCE_NONE,
                  pb::DIVERGENCE_NONE_SEEN);
}

}  // namespace gemmrepro
