// The releases of cuBLAS that can be had: those installed, those in the cache, and NVIDIA's wheels.
#pragma once

#include <optional>

#include "core/call/versions.h"
#include "replay/lab/wheels.h"

namespace gemmrepro {

struct Release {
  int version = 0;
  std::string installed;  // The path of its libcublas, or else:
  std::optional<Wheel> wheel;
  bool must_be_fetched = false;
};

// One copy of each, oldest first. `places` are folders to look in besides the usual ones. It starts
// a worker for each copy, since only the library knows its version.
std::vector<Release> ReleasesAtHand(const std::vector<std::string>& places);
// Adds those that are only published. See PublishedWheels() for `missing`.
void AddPublished(std::vector<Release>& releases, std::vector<std::string>& missing,
                  int only_major = 0);

using Announce = std::function<void(const Wheel&)>;
// What PoolOptions takes as `cublas`. Throws Error.
std::string PlaceOf(const Release& release, const Announce& announce);
// The same, of the newest in that span that is at hand, or else of the newest that is published.
std::string PlaceOf(VersionSpan wanted, const Announce& announce);

}  // namespace gemmrepro
