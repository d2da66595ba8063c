#pragma once

#include <string>

#include "replay/report/document.h"

namespace gemmrepro {

// A difference has the names and values of JSON, such as "buffers[a].offset" and "16". This gives
// the same in a person's words: "alignment of A" and "16 bytes". All differences within one
// pointer array get the same words, on both sides.
pb::Difference InPlainWords(pb::Difference difference);
// "1  ->  64", or the one text where both are the same.
std::string ArrowText(const std::string& first, const std::string& second);
// The report's differences in one area, a line each.
Section DifferencesIn(const std::string& area, const char* title, const pb::Report& report);

}  // namespace gemmrepro
