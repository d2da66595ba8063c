#include "core/base/toml_stand_ins.h"

#include <functional>
#include <map>
#include <utility>

namespace gemmrepro {
namespace {

// The first and last of each range that toml++ cannot classify. U+3000 is a space that it knows.
constexpr std::pair<char32_t, char32_t> kUnclassifiedRanges[] = {
    {0x00A1, 0x0499}, {0x2C5E, 0x2FFF}, {0x3001, 0x3057}, {0xFB26, 0xFEFE}};
constexpr char32_t kStandInPlane = 0xD0000;

// For a character beyond ASCII.
std::string Utf8Of(char32_t c) {
  const auto lead = [&](int mark, int shift) { return static_cast<char>(mark | c >> shift); };
  const auto tail = [&](int shift) { return static_cast<char>(0x80 | (c >> shift & 0x3F)); };
  if (c < 0x800) return {lead(0xC0, 6), tail(0)};
  if (c < 0x10000) return {lead(0xE0, 12), tail(6), tail(0)};
  return {lead(0xF0, 18), tail(12), tail(6), tail(0)};
}

// From one character's UTF-8 to another's.
using CharacterSwaps = std::map<std::string, std::string, std::less<>>;

CharacterSwaps SwapsBetweenPlanes(char32_t from, char32_t to) {
  CharacterSwaps swaps;
  for (const auto& [first, last] : kUnclassifiedRanges) {
    for (char32_t c = first; c <= last; ++c) swaps.emplace(Utf8Of(from + c), Utf8Of(to + c));
  }
  return swaps;
}

std::string WithSwaps(std::string_view text, const CharacterSwaps& swaps) {
  std::string result;
  while (!text.empty()) {
    // No key starts another, so the only one that can start the text is the last not above it.
    auto swap = swaps.upper_bound(text);
    if (swap != swaps.begin() && text.starts_with((--swap)->first)) {
      result += swap->second;
      text.remove_prefix(swap->first.size());
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace

std::string WithStandIns(std::string_view text) {
  static const CharacterSwaps swaps = SwapsBetweenPlanes(0, kStandInPlane);
  return WithSwaps(text, swaps);
}

std::string WithoutStandIns(std::string_view text) {
  static const CharacterSwaps swaps = SwapsBetweenPlanes(kStandInPlane, 0);
  return WithSwaps(text, swaps);
}

}  // namespace gemmrepro
