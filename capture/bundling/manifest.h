#pragma once

#include <string>

#include "capture/bundling/incident.h"

namespace gemmrepro {

// The schema's Manifest for an incident. No address of the program goes into it.
std::string EncodeManifest(const Incident& incident);

}  // namespace gemmrepro
