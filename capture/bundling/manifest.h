#pragma once

#include <string>

#include "capture/bundling/incident.h"

namespace gemmrepro {

// The schema's Manifest for an incident. No address of the program goes into it.
std::string EncodeManifest(const Incident& incident);
// What the calls in a block of a pack have in common.
std::string EncodeSharedManifest(std::string_view environment);

}  // namespace gemmrepro
