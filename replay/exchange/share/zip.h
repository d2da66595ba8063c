// A bundle as an attachment, since forums take few kinds of file.
#pragma once

#include <string_view>

#include "proto/read/bundle.h"

namespace gemmrepro {

// Into an empty file: the bundle, and the post as README.md.
void WriteZip(const Bundle& bundle, std::string_view post, const File& output);
// The one bundle in a zip archive. Throws Error if it has none or several.
File Unzip(const File& archive);

}  // namespace gemmrepro
