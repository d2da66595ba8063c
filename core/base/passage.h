// Pasted text with everything that pasting adds or moves taken out: spaces, line breaks, quotes,
// bold marks, colours and all that is not ASCII. The grammars are matched on what is left, so it
// does not matter where a line was wrapped. Where the gaps were is kept beside the text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gemmrepro {

// What stood before a character. The bits of a wider gap include those of a narrower one, so that
// `|` joins two gaps.
enum class Gap : uint8_t { kNone = 0b00, kSpace = 0b01, kLine = 0b11 };

// Of ASCII, which is all that a passage holds.
constexpr char LowerCase(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}
std::string LowerCase(std::string_view text);

// From just after an anchor to the next anchor.
struct Passage {
  std::string_view text;
  const Gap* gaps = nullptr;         // One more than the text has characters.
  std::string_view before;           // The characters that lead up to the anchor.
  const Gap* gaps_before = nullptr;  // Theirs, and one more for the anchor's first.

  bool empty() const { return text.empty(); }
  // The end of `before`, as far back as the anchor's own message is likely to begin.
  std::string_view JustBefore() const {
    constexpr size_t kLetters = 48;
    return before.substr(before.size() - std::min(before.size(), kLetters));
  }
  void Skip(size_t count) {
    text.remove_prefix(count);
    gaps += count;
  }
  // Skips `word` if the text starts with it.
  bool Take(std::string_view word) {
    if (!text.starts_with(word)) return false;
    Skip(word.size());
    return true;
  }
  // Skips to the end of the next `word`, if there is one.
  bool Seek(std::string_view word) {
    const size_t at = text.find(word);
    if (at != std::string_view::npos) Skip(at + word.size());
    return at != std::string_view::npos;
  }
  // Skips past the next `mark`, and returns what came before it.
  std::optional<std::string_view> TakeUntil(std::string_view mark) {
    const std::string_view all = text;
    if (!Seek(mark)) return std::nullopt;
    return all.substr(0, all.size() - text.size() - mark.size());
  }
  // With its spaces, and at most `limit` other characters.
  std::string FirstLine(size_t limit) const;
  // Digits that begin a new line belong to the number only if that line ends with them, or goes on
  // with `next`. Otherwise they are the line's own, such as a timestamp.
  std::optional<int64_t> TakeNumber(std::string_view next = {});
};

// A short text that is whole, such as one line that a library has just logged, as a passage.
class WholePassage {
 public:
  explicit WholePassage(std::string_view text);

  Passage passage() const { return {text_, gaps_.data(), {}}; }

 private:
  std::string text_;
  std::vector<Gap> gaps_;
};

// Fills the span, or a part of it. Returns 0 at the end.
using ReadBytes = std::function<size_t(std::span<char>)>;

// Finds anchors in a stream of any length, in constant memory.
class PassageScanner {
 public:
  // Gets the index of each anchor found, in the text's order.
  using Take = std::function<void(size_t, Passage)>;
  enum class Mode : uint8_t {
    kRecords,  // A passage ends at the next anchor.
    // For prose: the anchors are in lower case and match any case, they may overlap, and each
    // passage runs on past the next.
    kPhrases,
  };

  PassageScanner(std::vector<std::string> anchors, Mode mode, Take take);
  ~PassageScanner();

  void Feed(std::string_view bytes);
  void Finish() { Scan(true); }

 private:
  class Window;
  friend class WholePassage;

  void Scan(bool ended);

  std::vector<std::string> anchors_;
  Mode mode_;
  Take take_;
  std::unique_ptr<Window> window_;
  size_t from_ = 0;  // Anchors that begin before this place in the window have been given.
};

}  // namespace gemmrepro
