// When two failures are of one kind: they fail in one manner, and need the same traits.
#pragma once

#include <vector>

#include "core/case/traits.h"
#include "replay/search/hunt/hunt.pb.h"

namespace gemmrepro {

// Any failure but a refusal. cuBLAS may decline a call, and a program then hears of it.
bool IsFinding(const pb::Outcome& outcome);

// The result, and which output is wrong, which operand is overrun, or which status, CUDA error or
// signal it is. Wrong, unwritten and NaN elements count as one: which of them a bug gives is
// chance.
pb::Manner MannerOf(const pb::Outcome& failure);
bool operator==(const pb::Manner& a, const pb::Manner& b);
bool SameManner(const pb::Outcome& outcome, const pb::Outcome& failure);
// Whether it costs a worker.
bool IsFatal(const pb::Manner& manner);

bool SameKind(const pb::Kind& a, const pb::Kind& b);
// Takes in the signs and counts of another of the same kind.
void Absorb(const pb::Kind& other, pb::Kind& kind);
// Has the known kind that it is of absorb it. False if there is none.
bool AbsorbIfKnown(const pb::Kind& found, pb::HuntState& state);
// The traits that all its findings need.
Traits CommonNeeds(const pb::Kind& kind);

// The runs whose failure may be of that kind, by this sign.
Region RegionOf(const pb::Kind& kind, const pb::Sign& sign);
// The part of those that is nearest to the finding. Only that is ever avoided.
Region CoreOf(const pb::Sign& sign);

}  // namespace gemmrepro
