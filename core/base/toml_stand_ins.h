// Keeps from toml++ the characters that it cannot classify.
//
// In its releases 3.3 and 3.4, the test for white space has undefined behaviour on about 3,000
// characters, among them U+00E9. TOML's grammar gives none of those a meaning. So each is swapped
// for a stand-in before parsing, and swapped back in the keys, strings and messages that come out.
// A stand-in is the same position in plane 13 of Unicode, where no character is assigned.
#pragma once

#include <string>
#include <string_view>

namespace gemmrepro {

// Both keep lines and columns, and leave invalid UTF-8 for the parser to report.
std::string WithStandIns(std::string_view text);
std::string WithoutStandIns(std::string_view text);

}  // namespace gemmrepro
