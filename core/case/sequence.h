// A sequence says how the steps of a Case run together: on which streams, after which waits, and in
// which graphs. Some failures need that, since each call is right by itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/call/attributes.h"

namespace gemmrepro {

// The numbers are those of the schema's Verb, which describes each.
enum class Verb : uint8_t {
  kCall,
  kMark,
  kWait,
  kSync,
  kFree,
  kBeginCapture,
  kEndCapture,
  kLaunch,
};

struct Action {
  Verb verb = Verb::kCall;
  uint32_t stream = 0;  // Equal numbers mean the same stream.
  uint32_t target = 0;  // The index of a step, or the number of a mark or a graph.
  Role role{};          // Of a free: the step's operand whose buffer goes.

  bool operator==(const Action&) const = default;
};

using Sequence = std::vector<Action>;

inline constexpr size_t kMaxActions = 256;

// Why it cannot be run with so many steps. Nothing if it can.
std::optional<std::string> FlawOf(const Sequence& sequence, size_t steps);

// These three take a sequence that has no flaw.

// The steps that it calls, in order.
std::vector<uint32_t> StepsOf(const Sequence& sequence);
// Whether both steps run, and nothing makes either wait for the other.
bool MayRunTogether(const Sequence& sequence, uint32_t first, uint32_t second);
// Without one action, and without those that mean nothing once it is gone. The calls of a graph
// that is dropped run where it was last launched.
Sequence Without(const Sequence& sequence, size_t action);

}  // namespace gemmrepro
