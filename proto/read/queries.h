// Small questions about the schema's messages, which every layer above asks.
#pragma once

#include "proto/bundle.pb.h"

namespace gemmrepro {

// Of a valid manifest.
const pb::Event& SubjectOf(const pb::Manifest& manifest);
// Whether the program saw that call, or the run around it, fail.
bool FailedWhenRecorded(const pb::Manifest& manifest, int event);
// The first where none has that ordinal, and an empty one where there is none at all.
const pb::Gpu& GpuOf(const pb::Environment& environment, int ordinal);

// Whether the outcome cost a worker.
bool KillsWorker(const pb::Outcome& outcome);
// Whether the call failed, as opposed to passing or not being decided.
bool IsFailure(const pb::Outcome& outcome);
// Whether two outcomes are the same kind of failure, so that one bug never turns into another.
bool SameFailure(const pb::Outcome& a, const pb::Outcome& b);
// Without the bulky parts, for findings that hold many outcomes and must fit a post.
pb::Outcome Abridged(pb::Outcome outcome);

}  // namespace gemmrepro
