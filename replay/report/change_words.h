#pragma once

#include <string>

#include "replay/search/variations.h"

namespace gemmrepro {

struct ChangeWords {
  std::string name;   // Completes "It passes with ...".
  std::string paste;  // A line for the user's code or shell. Empty for a change that is no cure.
};

// `subject` is the call before the change.
ChangeWords WordsOf(const Change& change, const Case& subject, const Circumstances& circumstances);

}  // namespace gemmrepro
