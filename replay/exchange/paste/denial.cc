#include "replay/exchange/paste/denial.h"

#include <algorithm>
#include <array>
#include <string>

#include "replay/exchange/import/pattern.h"

namespace gemmrepro {
namespace {

// A passage has a gap in place of an apostrophe, so "t" is the end of "don't" and its like.
constexpr auto kDenyingWords =
    std::to_array<std::string_view>({"no", "not", "t", "never", "nor", "neither", "without",
                                     "cannot", "dont", "if", "whether", "unless"});

// These may stand between such a word and the phrase. Any other ends the search, and so does
// punctuation: "could not load PHRASE" and "it did not work: PHRASE" deny nothing.
constexpr auto kLinkingWords = std::to_array<std::string_view>(
    {"a",     "an",    "any", "the",     "i",      "we",    "you",  "it",   "s",
     "this",  "there", "is",  "was",     "has",    "have",  "had",  "see",  "saw",
     "seen",  "get",   "got", "getting", "show",   "shows", "say",  "says", "use",
     "using", "sign",  "of",  "mention", "longer", "like",  "about"});

// These link only within a line: "I can't use the GPU" may end one, above the error that says why.
constexpr auto kLinkingNouns = std::to_array<std::string_view>({"cuda", "gpu", "error", "message"});

constexpr auto kDenyingEndings = std::to_array<std::string_view>(
    {"does not appear", "doesnt appear", "did not appear", "never appear", "is not in$",
     "is not there", "is not shown", "is not the$", "is gone"});

}  // namespace

bool IsDeniedBefore(const Passage& passage) {
  for (size_t end = passage.before.size(); end > 0;) {
    size_t start = end - 1;
    while (start > 0 && passage.gaps_before[start] == Gap::kNone) --start;
    const std::string word = LowerCase(passage.before.substr(start, end - start));
    const auto is_among = [&](const auto& words) { return std::ranges::count(words, word) > 0; };
    if (is_among(kDenyingWords)) return true;
    const bool ends_line = passage.gaps_before[end] == Gap::kLine;
    if (!is_among(kLinkingWords) && (ends_line || !is_among(kLinkingNouns))) break;
    end = start;
  }
  return false;
}

bool IsDeniedAfter(const Passage& rest) {
  return std::ranges::any_of(kDenyingEndings,
                             [&](std::string_view x) { return MatchStart(x, rest).has_value(); });
}

}  // namespace gemmrepro
