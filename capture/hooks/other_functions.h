// The hooks of every function of cuBLAS that returns a status and is not in core/call/entries.h.
// They pass their arguments on unread, and only look at the status.
#pragma once

#include <optional>
#include <string_view>

namespace gemmrepro {

// The function's number.
std::optional<int> FindOtherFunction(std::string_view symbol);
void* HookOfOther(int route, int function);

// How many this thread is inside. cuBLAS calls them itself, and deals with their failures.
inline thread_local int other_depth __attribute__((tls_model("initial-exec"))) = 0;
inline bool IsInOtherFunction() { return other_depth > 0; }

}  // namespace gemmrepro
