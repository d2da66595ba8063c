// NVIDIA's wheels of cuBLAS. They are listed and fetched by the user's own pip, so its index, proxy
// and credentials apply, and they are kept in a cache of bounded size.
#pragma once

#include <compare>
#include <functional>
#include <string>
#include <vector>

namespace gemmrepro {

struct Wheel {
  int cublas_version = 0;
  int build = 0;

  // "nvidia-cublas-cu12==12.4.5.8".
  std::string Requirement() const;
  auto operator<=>(const Wheel&) const = default;
};

// The last build of each release, oldest first. `missing` gets a line for each package that pip
// could not list.
std::vector<Wheel> PublishedWheels(std::vector<std::string>& missing, int only_major = 0);
std::vector<Wheel> CachedWheels();

// Where the cache is, and how large it may grow: "at most 4 GiB in
// /home/me/.cache/gemmrepro/cublas".
std::string WheelCacheText();
// The wheel's folder in the cache. If it has to be fetched, `announce` is called first. Throws
// Error if that fails.
std::string FolderOf(const Wheel& wheel, const std::function<void(const Wheel&)>& announce);

}  // namespace gemmrepro
