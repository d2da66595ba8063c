#pragma once

#include <vector>

#include "core/call/call.h"
#include "replay/protocol/protocol.pb.h"

namespace gemmrepro {

// cuBLASLt states no largest split-K count, so these are the ones that a search considers.
pb::ListRequest ListRequestFor(const Call& call, int recorded_split_k);
std::vector<Config> ConfigsOf(const pb::ListRequest& request, const pb::Listing& listing);

}  // namespace gemmrepro
