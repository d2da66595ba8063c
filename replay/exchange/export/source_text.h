// What the generators of source code share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/call/call.h"
#include "proto/bundle.pb.h"

namespace gemmrepro {

// The bundle's call, with alpha and beta known.
Call ExportedCall(const pb::Manifest& manifest);
// What no exported program repeats.
std::vector<std::string> CommonCaveats(const pb::Manifest& manifest, const Call& call);
// The call, its origin and the caveats, each line after `mark`. This is the only place where a
// stranger's text enters the source.
std::string HeaderComment(const pb::Manifest& manifest, const std::vector<std::string>& caveats,
                          std::string_view mark);

}  // namespace gemmrepro
