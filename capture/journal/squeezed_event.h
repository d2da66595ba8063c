// A call in few bytes, for keeping many of them. They mean something only to this build.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "capture/journal/event.h"

namespace gemmrepro {

// Return addresses, innermost first, and then zeros. They mean something only in their process.
using ReturnAddresses = std::array<uint64_t, 8>;

struct WaitingCall {
  Event event;
  ReturnAddresses backtrace{};
};

std::string Squeeze(const Event& event, const ReturnAddresses& backtrace = {});
// Nothing where the bytes are damaged.
std::optional<WaitingCall> Unsqueeze(std::string_view bytes);

}  // namespace gemmrepro
