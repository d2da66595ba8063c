// Between what a lab has seen and NVIDIA's list of bugs.
#pragma once

#include "core/rules/known_bugs.h"
#include "replay/lab/lab.h"

namespace gemmrepro {

Symptom SymptomOf(const pb::Outcome& failure);
// The one that fits on that machine, or null.
const KnownBug* KnownBugOn(const pb::Hello& machine, const Case& subject, Symptom symptom);

}  // namespace gemmrepro
