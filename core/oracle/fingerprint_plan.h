// Which of a call's memory goes into which of its fingerprints.
#pragma once

#include <vector>

#include "core/call/call.h"
#include "core/oracle/fingerprint_jobs.h"

namespace gemmrepro {

struct FingerprintPlan {
  std::vector<ByteRegion> before_call;  // A C that the call overwrites.
  std::vector<ByteRegion> after_call;
  bool has_fingerprints = false;
  // An input is left out, since it may hold bytes that mean nothing.
  bool lacks_an_input = false;
  bool has_first_row = false;
};

// It has no fingerprints where the operands cannot be read safely. Without `may_read_before`, it
// leaves out what the call overwrites.
FingerprintPlan PlanFingerprints(const Call& call, bool may_read_before);

// The same bytes, in as few lines as possible, and with the largest unit that they allow.
// `element` is the size that a pointer in an array is sure to be aligned to.
ByteRegion Simplified(ByteRegion region, int element);

}  // namespace gemmrepro
