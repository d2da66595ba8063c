// People also name an error to say that they did not see it, or to ask about it.
#pragma once

#include "core/base/passage.h"

namespace gemmrepro {

// Whether the words just before a phrase take it back, as in "I do not see any PHRASE" and "if
// there is a PHRASE". It knows a few such words of English, and no grammar.
bool IsDeniedBefore(const Passage& passage);
// The same of those that follow it, as in "PHRASE does not appear".
bool IsDeniedAfter(const Passage& rest);

}  // namespace gemmrepro
