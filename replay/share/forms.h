// The forms that a bundle travels in, besides its own and the text block.
#pragma once

#include <string>
#include <string_view>

#include "proto/bundle.h"

namespace gemmrepro {

// This bundle's operands under another manifest, in memory.
Bundle Rewritten(const Bundle& bundle, const pb::Manifest& manifest);

// Into an empty file: the bundle, and the post as README.md.
void WriteZip(const Bundle& bundle, std::string_view post, const File& output);
// The one bundle in a zip archive. Throws Error if it has none or several.
File Unzip(const File& archive);

// The manifest's fields, and the operands in base64.
std::string EditableJson(const Bundle& bundle);
bool IsEditableJson(std::string_view head);
File FromEditableJson(std::string_view text);

}  // namespace gemmrepro
