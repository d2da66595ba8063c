#include "core/base/passage.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "core/base/text.h"

namespace gemmrepro {
namespace {

constexpr size_t kReadBytes = 256 << 10;
constexpr size_t kLongestPassage = 8 << 10;
constexpr size_t kLookBehind = 400;  // A long sentence.
constexpr size_t kBlockBytes = 64;

constexpr uint8_t kKeep = 4;
// For each byte, kKeep or the gap that it leaves. With zero bytes dropped, UTF-16 reads as ASCII.
constexpr auto kClasses = [] {
  std::array<uint8_t, 256> classes{};
  for (int byte = 1; byte < 256; ++byte)
    classes[byte] = byte > ' ' && byte < 0x7F ? kKeep : static_cast<uint8_t>(Gap::kSpace);
  for (const unsigned char byte : {'"', '\'', '>'})
    classes[byte] = static_cast<uint8_t>(Gap::kSpace);
  for (const unsigned char byte : {'*', '`', '\\'})
    classes[byte] = static_cast<uint8_t>(Gap::kNone);
  classes['\n'] = classes['\r'] = static_cast<uint8_t>(Gap::kLine);
  return classes;
}();

// Whether any of the next 64 places has the anchor's first byte, and its last one where that
// belongs.
bool MayBeginInBlock(const char* block, std::string_view anchor) {
  using Lanes = char __attribute__((vector_size(16)));
  decltype(Lanes{} == 0) fits{};
#pragma GCC unroll 4
  for (size_t at = 0; at < kBlockBytes; at += sizeof(Lanes)) {
    Lanes firsts;
    Lanes lasts;
    std::memcpy(&firsts, block + at, sizeof(Lanes));
    std::memcpy(&lasts, block + at + anchor.size() - 1, sizeof(Lanes));
    fits |= (firsts == anchor.front()) & (lasts == anchor.back());
  }
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(fits);
  return (halves[0] | halves[1]) != 0;
}

// Each anchor takes a pass over a whole log, for which memmem() is too slow.
size_t Find(std::string_view text, std::string_view anchor, size_t from) {
  const size_t reach = kBlockBytes + anchor.size() - 1;
  size_t at = from;
  for (; at + reach <= text.size(); at += kBlockBytes) {
    if (!MayBeginInBlock(&text[at], anchor)) continue;
    const size_t found = text.substr(at, reach).find(anchor);
    if (found != std::string_view::npos) return at + found;
  }
  return std::min(text.find(anchor, at), text.size());
}

}  // namespace

// Text with its gaps taken out, and noted beside it.
class PassageScanner::Window {
 public:
  explicit Window(size_t capacity) : text_(capacity + 1), gaps_(capacity + 1) {}

  std::string_view text() const { return {text_.data(), size_}; }
  const Gap* gaps() const { return gaps_.data(); }

  void Append(std::string_view bytes) {
    while (!bytes.empty()) {
      if (in_colour_code_) {
        const size_t end = bytes.find_first_not_of(std::string_view("[0123456789;\0", 13));
        if (end == std::string_view::npos) return;
        bytes.remove_prefix(end + 1);
      }
      const size_t plain = std::min(bytes.find('\x1b'), bytes.size());
      AppendEscaped(bytes.substr(0, plain));
      in_colour_code_ = plain < bytes.size();
      bytes.remove_prefix(std::min(plain + 1, bytes.size()));
    }
  }

  void Drop(size_t count) {
    size_ -= count;
    std::memmove(text_.data(), &text_[count], size_);
    std::memmove(gaps_.data(), &gaps_[count], size_ + 1);
  }

 private:
  // A text inside JSON has "\n" for the end of a line. Any other backslash is only dropped.
  void AppendEscaped(std::string_view bytes) {
    while (!bytes.empty()) {
      if (std::exchange(after_backslash_, false)) {
        const char letter = bytes[0];
        const char meant = letter == 'n' || letter == 'r' ? '\n' : letter == 't' ? ' ' : letter;
        AppendPlain({&meant, 1});
        bytes.remove_prefix(1);
      }
      const size_t plain = std::min(bytes.find('\\'), bytes.size());
      AppendPlain(bytes.substr(0, plain));
      after_backslash_ = plain < bytes.size();
      bytes.remove_prefix(std::min(plain + 1, bytes.size()));
    }
  }

  // Every byte of a log passes through this loop, so it has no branch.
  void AppendPlain(std::string_view bytes) {
    char* text = text_.data();
    Gap* gaps = gaps_.data();
    size_t size = size_;
    auto gap = static_cast<unsigned>(gaps[size]);
#pragma GCC unroll 4
    for (const char byte : bytes) {
      const unsigned kind = kClasses[static_cast<uint8_t>(byte)];
      const unsigned keep = kind / kKeep;
      text[size] = byte;
      gaps[size] = static_cast<Gap>(gap);
      size += keep;
      gap = (gap | kind) & (keep - 1);
    }
    gaps[size] = static_cast<Gap>(gap);
    size_ = size;
  }

  std::vector<char> text_;
  std::vector<Gap> gaps_;
  size_t size_ = 0;
  bool in_colour_code_ = false;
  bool after_backslash_ = false;
};

std::string Passage::FirstLine(size_t limit) const {
  std::string line;
  for (size_t i = 0; i < std::min(text.size(), limit) && (i == 0 || gaps[i] != Gap::kLine); ++i) {
    if (i > 0 && gaps[i] == Gap::kSpace) line += ' ';
    line += text[i];
  }
  return line;
}

std::optional<int64_t> Passage::TakeNumber(std::string_view next) {
  const size_t sign = text.starts_with('-') ? 1 : 0;
  size_t end = sign;
  size_t line_end = 0;
  for (; end < text.size() && text[end] >= '0' && text[end] <= '9'; ++end) {
    if (end > sign && gaps[end] == Gap::kSpace) break;
    if (end > sign && gaps[end] == Gap::kLine) {
      if (line_end != 0) break;
      line_end = end;
    }
  }
  const bool goes_on = !next.empty() && text.substr(end).starts_with(next);
  if (line_end != 0 && !goes_on && gaps[end] != Gap::kLine) end = line_end;
  const std::optional<int64_t> number = ParseInteger(text.substr(0, end));
  if (number) Skip(end);
  return number;
}

WholePassage::WholePassage(std::string_view text) {
  PassageScanner::Window window(text.size() + 1);
  window.Append(text);
  window.Append("\n");
  text_ = window.text();
  gaps_.assign(window.gaps(), window.gaps() + text_.size() + 1);
}

PassageScanner::PassageScanner(std::vector<std::string> anchors, Mode mode, Take take)
    : anchors_(std::move(anchors)),
      mode_(mode),
      take_(std::move(take)),
      window_(std::make_unique<Window>(kReadBytes + 2 * kLongestPassage)) {}

PassageScanner::~PassageScanner() = default;

void PassageScanner::Feed(std::string_view bytes) {
  for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), kReadBytes))) {
    window_->Append(bytes.substr(0, kReadBytes));
    Scan(false);
  }
}

void PassageScanner::Scan(bool ended) {
  const std::string_view text = window_->text();
  // A passage that begins before this lies wholly in the window.
  const size_t limit = ended ? text.size() : text.size() - std::min(text.size(), kLongestPassage);
  if (limit <= from_) return;
  const bool are_phrases = mode_ == Mode::kPhrases;
  const std::string lowered = are_phrases ? LowerCase(text) : "";
  const std::string_view searched = are_phrases ? lowered : text;
  std::vector<size_t> next(anchors_.size());
  for (size_t i = 0; i < anchors_.size(); ++i) next[i] = Find(searched, anchors_[i], from_);
  for (auto first = std::ranges::min_element(next); *first < limit;
       first = std::ranges::min_element(next)) {
    const size_t kind = first - next.begin();
    const size_t at = *first;
    const size_t start = at + anchors_[kind].size();
    size_t end = std::min(text.size(), at + kLongestPassage);
    if (are_phrases) {
      *first = Find(searched, anchors_[kind], at + 1);
    } else {
      for (size_t i = 0; i < anchors_.size(); ++i) {
        if (next[i] < start) next[i] = Find(searched, anchors_[i], start);
      }
      end = std::min(end, std::ranges::min(next));
      from_ = start;
    }
    const size_t behind = std::min(at, kLookBehind);
    take_(kind, {text.substr(start, end - start), window_->gaps() + start,
                 text.substr(at - behind, behind), window_->gaps() + at - behind});
  }
  from_ = std::max(from_, limit);
  const size_t done = from_ - std::min(from_, kLookBehind);
  window_->Drop(done);
  from_ -= done;
}

std::string LowerCase(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) letter = LowerCase(letter);
  return lowered;
}

}  // namespace gemmrepro
