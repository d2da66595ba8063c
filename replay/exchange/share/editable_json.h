#pragma once

#include <string>
#include <string_view>

#include "proto/read/bundle.h"

namespace gemmrepro {

// The manifest's fields, the operands in base64, and digests that tell whether the call was edited.
std::string EditableJson(const Bundle& bundle);
bool IsEditableJson(std::string_view head);
File FromEditableJson(std::string_view text);

}  // namespace gemmrepro
