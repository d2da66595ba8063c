#pragma once

#include <cmath>
#include <initializer_list>

#include "core/call/number.h"

namespace gemmrepro {

// Random choices. The standard distributions would give other ones with each C++ library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(Mix(seed)) {}

  int64_t Below(int64_t count) { return static_cast<int64_t>(Mix(++state_) % count); }
  int64_t Between(int64_t low, int64_t high) { return low + Below(high - low + 1); }
  bool Percent(int chance) { return Below(100) < chance; }
  // From 1 to `most`, with each power of two about as likely as any other.
  int64_t OfAnyScale(int64_t most) {
    const int64_t low = int64_t{1} << Below(std::ilogb(most) + 1);
    return Between(low, std::min(2 * low - 1, most));
  }

  template <class Value>
  Value OneOf(std::initializer_list<Value> values) {
    return values.begin()[Below(std::ssize(values))];
  }

 private:
  uint64_t state_;
};

}  // namespace gemmrepro
