// What `record` says of a run in which it saw no call.
#pragma once

#include <string>
#include <vector>

#include "replay/diagnose/stack.h"
#include "replay/record/silence.h"
#include "replay/report/document.h"

namespace gemmrepro {

// The reason, and then any advice. The reason starts in lower case, to follow "gemmrepro: ".
std::vector<std::string> SilenceLines(const Silence& silence);

// The verdict on a run that failed before it could make a call.
Document ProblemDocument(const StackProblem& problem);

}  // namespace gemmrepro
