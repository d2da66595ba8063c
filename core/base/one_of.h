#pragma once

namespace gemmrepro {

// IsOneOf(x, a, b) is x == a || x == b. It says which values count, where a comparison such as
// x <= b would rest on the order of an enum.
template <class Value, class... Choices>
constexpr bool IsOneOf(const Value& value, const Choices&... choices) {
  return ((value == choices) || ...);
}

}  // namespace gemmrepro
