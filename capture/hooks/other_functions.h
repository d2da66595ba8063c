// The hooks of every function of cuBLAS that returns a status and is not in core/call/entries.h.
// They pass their arguments on unread, and only look at the status.
#pragma once

#include <optional>
#include <string_view>

namespace gemmrepro {

// The function's number.
std::optional<int> FindOtherFunction(std::string_view symbol);
void* HookOfOther(int route, int function);
// Whether this thread is inside one.
bool IsInOtherFunction();

}  // namespace gemmrepro
