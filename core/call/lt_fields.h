// The "key=value key=[...]" text of cuBLASLt's log.
#pragma once

#include <optional>
#include <string_view>

#include "core/call/call.h"

namespace gemmrepro {

inline constexpr Table<Knob, std::string_view, kKnobs.size()> kLtAlgorithmKeys = {
    {"algoId", "tile", "numSplitsK", "reductionScheme", "ctaSwizzling", "customOption", "stages",
     "innerShape", "clusterShape"}};

// The value of a key at the top level of `text`; a bracketed one comes without its brackets.
std::optional<std::string_view> LtField(std::string_view text, std::string_view key);
// From the inside of "algo=[...]". Not present unless every attribute is understood.
Algorithm ParseLtAlgorithm(std::string_view text);

}  // namespace gemmrepro
