// Words for places in the program, for launches and for sequences.
#pragma once

#include <optional>

#include "replay/report/document.h"

namespace gemmrepro {

// "train.py:41 in step". Empty where nothing is known.
std::string PlaceText(const pb::Place& place);
// " at " and that, or nothing.
std::string AtPlace(const pb::Place& place);
// Without its parameters and template arguments, for a reader.
std::string ShortKernelName(std::string_view kernel);

// Nothing where the bundle has none of these.
std::optional<Section> LineSection(const pb::Place& place);
std::optional<Section> LaunchesSection(const pb::Manifest& manifest, int most_shown);
std::optional<Section> UnorderedSection(const pb::Manifest& manifest, int most_shown);
std::optional<Section> SequenceSection(const pb::Manifest& manifest);

}  // namespace gemmrepro
