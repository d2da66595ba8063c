// A bundle as text: "gemmrepro{SIZE:CRC32:BASE64}". A reader ignores every character that cannot
// be part of that, so the block survives quoting, wrapping and indentation.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gemmrepro {

std::string Base64(std::string_view bytes);
std::optional<std::string> FromBase64(std::string_view text);

// In lines of 76 characters.
std::string TextBlock(std::string_view bytes);
// Whether a block, sound or not, begins somewhere in the text.
bool HoldsBlock(std::string_view text);
// Throws Error unless the text holds a sound block, and no block of another bundle.
std::string ReadBlock(std::string_view text);

}  // namespace gemmrepro
