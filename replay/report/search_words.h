// Puts what a search found into words.
#pragma once

#include <string>

#include "replay/search/bisect.h"
#include "replay/search/minimize.h"

namespace gemmrepro {

// As a report shows them, and as a bundle stores them. `subject` is the call that was bisected.
pb::Findings FindingsInWords(const Bisected& bisected, const Case& subject);

pb::KnownBug KnownBugInWords(const KnownBug& bug);

std::string SimplificationText(const Simplification& simplification);

}  // namespace gemmrepro
