// The parts of a manifest that come from the timeline, each as its message of the schema.
#pragma once

#include <string>

#include "capture/bundling/incident.h"
#include "proto/write/wire.h"

namespace gemmrepro {

std::string EncodePlace(const Origin& origin, const NameTexts& names);
// Adds the event's place, graph and fate to its Observation.
void AddTimelineFields(const Observed& observed, const NameTexts& names, Wire& observation);
// Adds the launches, the sequence and the rival to the Manifest.
void AddTimelineFields(const Incident& incident, Wire& manifest);

}  // namespace gemmrepro
