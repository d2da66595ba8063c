// Finds the smaller of two products in the larger, as one token is found in its batch.
//
// A line is a row of op(A) or a column of op(B). Each gets a sketch: a few sums of its elements
// under random signs. Equal lines have equal sketches, and lines that are near have near ones. The
// smaller product's sketches slide along the larger's, and the nearest place wins. So a token is
// found even where an earlier layer has rounded it otherwise. Among places that tie, as padding
// does, C decides.
#pragma once

#include <optional>

#include "replay/compare/windows.h"

namespace gemmrepro {

// Both sizes have the same k. Nothing if no place is near, or if the search would take too long.
std::optional<Overlap> LineUp(const Both<Size>& sizes, const Both<Views>& views);

}  // namespace gemmrepro
