// `bisect --versions`: the releases of cuBLAS in which a call fails.
#pragma once

#include <map>

#include "replay/lab/releases.h"
#include "replay/search/experiment.h"
#include "replay/search/logic/release_search.h"

namespace gemmrepro {

struct VersionsFound {
  std::vector<Release> releases;
  std::map<size_t, pb::Outcome> outcomes;  // Of those that were tried, by their index.
  ReleaseRange range;
};

// The failure that it follows is the first that it sees: in `own_version`, if the call fails there.
// `lab_with` may throw Error, and that release then decides nothing.
VersionsFound BisectVersions(const Specimen& specimen, std::vector<Release> releases,
                             int own_version,
                             const std::function<std::unique_ptr<Lab>(const Release&)>& lab_with);

}  // namespace gemmrepro
