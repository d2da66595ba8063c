#include "core/call/lt_fields.h"

#include <algorithm>
#include <utility>

namespace gemmrepro {

std::optional<std::string_view> LtField(std::string_view text, std::string_view key) {
  for (size_t at = 0; at < text.size();) {
    const size_t equals = text.find('=', at);
    if (equals == std::string_view::npos) break;
    const size_t start = text.rfind(' ', equals) + 1;
    const bool bracketed = text.substr(equals + 1).starts_with('[');
    const size_t end = text.find(bracketed ? ']' : ' ', equals);
    if (bracketed && end == std::string_view::npos) break;
    const size_t first = equals + (bracketed ? 2 : 1);
    if (start <= equals && text.substr(start, equals - start) == key)
      return text.substr(first, end - first);
    at = std::min(end, text.size());
  }
  return std::nullopt;
}

Algorithm ParseLtAlgorithm(std::string_view text) {
  Algorithm algorithm{.present = LtField(text, kLtAlgorithmKeys[Knob::id]).has_value()};
  algorithm.config[Knob::split_k] = 1;
  for (const auto& knob : kKnobs) {
    const std::optional<std::string_view> word = LtField(text, kLtAlgorithmKeys[knob.key]);
    if (!word) continue;
    const std::optional<int64_t> value = ValueOf(knob.vocabulary, *word);
    if (!value || !std::in_range<int32_t>(*value)) return {};
    algorithm.config[knob.key] = static_cast<int32_t>(*value);
  }
  return algorithm;
}

}  // namespace gemmrepro
