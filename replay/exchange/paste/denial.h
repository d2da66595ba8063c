// People also name an error to say that they did not see it, or to ask about it. This knows a few
// such words of English, and no grammar.
#pragma once

#include "core/base/passage.h"

namespace gemmrepro {

enum class Stance : uint8_t {
  kStated,
  kDoubted,  // Its sentence has a denial or a condition, which may be about something else.
  kDenied,   // As in "I do not see any PHRASE", or "PHRASE does not appear".
};

// Of the phrase that has this anchor, and that `rest` follows.
Stance StanceOn(const Passage& anchor, const Passage& rest);

}  // namespace gemmrepro
