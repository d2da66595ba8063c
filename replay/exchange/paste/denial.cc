#include "replay/exchange/paste/denial.h"

#include <algorithm>
#include <array>
#include <string>

#include "core/base/one_of.h"
#include "replay/exchange/import/pattern.h"

namespace gemmrepro {
namespace {

template <size_t kCount>
using Words = std::array<std::string_view, kCount>;

// These deny whatever may follow in their sentence.
constexpr Words<4> kWideDenials = {"no", "never", "nor", "neither"};
// These deny the next word: "could not load PHRASE" is a complaint. A passage has a gap in place of
// an apostrophe, so "t" is the end of "don't" and its like.
constexpr Words<3> kNarrowDenials = {"not", "t", "dont"};
constexpr Words<4> kConditions = {"if", "whether", "unless", "without"};

// These pass a denial on to the word after them.
constexpr auto kLinkingWords = std::to_array<std::string_view>(
    {"a",    "an",  "any",     "the",     "has",  "have", "had", "see",
     "seen", "get", "got",     "getting", "show", "say",  "use", "using",
     "sign", "of",  "mention", "longer",  "like", "about"});
// These do so only within a line: "I can't use the GPU" may end one, above the error that says why.
constexpr auto kLinkingNouns = std::to_array<std::string_view>(
    {"cuda", "gpu", "error", "error:", "runtimeerror:", "assertion", "message"});

constexpr auto kDenyingEndings = std::to_array<std::string_view>(
    {"does not appear", "doesnt appear", "did not appear", "never appear", "is not in$",
     "is not there", "is not shown", "is not the$", "is gone"});

struct WordBefore {
  std::string text;  // In lower case, with its punctuation.
  size_t start = 0;
  bool ends_line = false;
  // It stands alone on its line, or after a question, as in "VMM: no".
  bool is_an_answer = false;

  bool IsAmong(const auto& words) const { return std::ranges::count(words, text) > 0; }
};

WordBefore WordEndingAt(const Passage& passage, size_t end) {
  size_t start = end - 1;
  while (start > 0 && passage.gaps_before[start] == Gap::kNone) --start;
  const bool ends_line = passage.gaps_before[end] == Gap::kLine;
  const bool follows_question = start == 0 || passage.gaps_before[start] == Gap::kLine ||
                                IsOneOf(passage.before[start - 1], ':', '?', '=');
  return {LowerCase(passage.before.substr(start, end - start)), start, ends_line,
          ends_line && follows_question};
}

// Walks back from the anchor to the start of its sentence.
Stance StanceOfWordsBefore(const Passage& passage) {
  bool all_link = true;
  bool next_links = true;
  for (size_t end = passage.before.size(); end > 0;) {
    const WordBefore word = WordEndingAt(passage, end);
    const bool denies = word.IsAmong(kWideDenials) || (next_links && word.IsAmong(kNarrowDenials));
    const bool links =
        word.IsAmong(kLinkingWords) || (!word.ends_line && word.IsAmong(kLinkingNouns));
    const bool goes_on_in_next_line = all_link && (denies || links) && !word.is_an_answer;
    if (IsOneOf(word.text.back(), '.', ';', '?', '!') || (word.ends_line && !goes_on_in_next_line))
      break;
    if (denies) return all_link ? Stance::kDenied : Stance::kDoubted;
    if (word.IsAmong(kConditions)) return Stance::kDoubted;
    all_link &= links;
    next_links = links;
    end = word.start;
  }
  return Stance::kStated;
}

}  // namespace

Stance StanceOn(const Passage& anchor, const Passage& rest) {
  const auto follows = [&](std::string_view ending) {
    return MatchStart(ending, rest).has_value();
  };
  return std::ranges::any_of(kDenyingEndings, follows) ? Stance::kDenied
                                                       : StanceOfWordsBefore(anchor);
}

}  // namespace gemmrepro
