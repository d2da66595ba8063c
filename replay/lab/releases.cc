#include "replay/lab/releases.h"

#include <algorithm>

#include "core/base/error.h"
#include "replay/lab/libraries.h"
#include "replay/lab/pool.h"

namespace gemmrepro {
namespace {

void AddIfNew(Release release, std::vector<Release>& releases) {
  const auto place = std::ranges::lower_bound(releases, release.version, {}, &Release::version);
  if (release.version > 0 && (place == releases.end() || place->version != release.version))
    releases.insert(place, std::move(release));
}

}  // namespace

std::vector<Release> ReleasesAtHand(const std::vector<std::string>& places) {
  std::vector<Release> releases;
  std::vector<std::string> copies = places;
  copies.emplace_back();  // The one that the loader finds by itself.
  std::ranges::move(InstalledCopies(), std::back_inserter(copies));
  for (const std::string& copy : copies) {
    const pb::Hello hello = Pool({.cublas = copy, .only_loads_cublas = true}).Hello();
    AddIfNew({hello.cublas_version(), hello.cublas_path()}, releases);
  }
  for (const Wheel& wheel : CachedWheels()) AddIfNew({wheel.cublas_version, "", wheel}, releases);
  return releases;
}

void AddPublished(std::vector<Release>& releases, std::vector<std::string>& missing,
                  int only_major) {
  for (const Wheel& wheel : PublishedWheels(missing, only_major))
    AddIfNew({wheel.cublas_version, "", wheel, true}, releases);
}

std::string PlaceOf(const Release& release, const Announce& announce) {
  return release.wheel ? FolderOf(*release.wheel, announce) : release.installed;
}

std::string PlaceOf(VersionSpan wanted, const Announce& announce) {
  std::vector<Release> releases = ReleasesAtHand({});
  const auto is_wanted = [&](const Release& x) {
    return x.version >= wanted.first && x.version <= wanted.last;
  };
  std::vector<std::string> missing;
  if (std::ranges::none_of(releases, is_wanted))
    AddPublished(releases, missing, MajorOfVersion(wanted.first));
  const auto found = std::find_if(releases.rbegin(), releases.rend(), is_wanted);
  if (found != releases.rend()) return PlaceOf(*found, announce);
  std::vector<std::string> others;
  for (const Release& x : releases) others.push_back(VersionText(x.version));
  throw Error("that cuBLAS is not installed, and {}{}",
              missing.empty() ? "pip knows no wheel of it" : missing.back(),
              others.empty() ? "" : ". These can be had: " + Join(others, " "));
}

}  // namespace gemmrepro
