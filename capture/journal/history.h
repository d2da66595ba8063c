#pragma once

#include <map>
#include <vector>

#include "capture/journal/event.h"
#include "capture/journal/repeats.h"

namespace gemmrepro {

// The calls of a journal, oldest first, from its records and the repeats that refer to them. Exact
// repeats in a row count as one call.
std::vector<Event> MergeRepeats(const std::map<uint64_t, Event>& records, const Repeats& repeats);

// A call of which nothing is known but the name of the function.
Event EventOfFunction(std::string_view function, Observed observed);

}  // namespace gemmrepro
