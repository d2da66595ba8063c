// Which calls the oracle can judge.
#pragma once

#include <string>

#include "core/call/call.h"

namespace gemmrepro {

enum class Data : uint8_t { kGenerated, kReal };

// Why the oracle cannot judge this part; empty if it can.
std::string WhyNotJudged(const Call& part, Data data);
// The same, of its sizes and layouts alone. Where it is empty, the operands can be copied.
std::string WhyLayoutNotJudged(const Call& part);
// The layout of such a scale is known only in part, so it is generated all alike.
bool NeedsUniformScale(const CallRecord& part, Role role);

}  // namespace gemmrepro
