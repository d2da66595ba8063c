#include "replay/cli/cublas_choice.h"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "core/base/error.h"
#include "replay/cli/console.h"
#include "replay/report/exit_status.h"
#include "replay/report/version_words.h"

namespace gemmrepro {
namespace {

void AnnounceFetch(const Wheel& wheel) {
  Warn(Format("fetching {} with pip, up to about 600 MB; the cache keeps {}", wheel.Requirement(),
              WheelCacheText()));
}

}  // namespace

std::string ResolvedCublas(const std::string& given) {
  // pip adds the number of the build.
  const bool has_build = std::ranges::count(given, '.') == 3;
  const auto wanted =
      ParseVersionSpan(given.substr(0, has_build ? given.rfind('.') : given.size()));
  if (!wanted || std::filesystem::exists(given)) return given;
  try {
    return PlaceOf(*wanted, AnnounceFetch);
  } catch (const Error& error) {
    throw Error("--cublas {}: {}", given, error.what());
  }
}

void AddVersions(const BundleArguments& arguments, const PoolOptions& options,
                 const Specimen& specimen, pb::Report& report) {
  std::vector<Release> releases = ReleasesAtHand(arguments.cublas);
  std::vector<std::string> missing;
  if (arguments.fetch)
    AddPublished(releases, missing);
  else
    missing.emplace_back("only the releases at hand were tried; --fetch adds NVIDIA's wheels");
  if (const size_t count = std::ranges::count_if(releases, &Release::must_be_fetched)) {
    Warn(Format("{} must be fetched to be tried. The search needs about {} of them",
                Count(static_cast<int64_t>(count), "release"),
                std::min<size_t>(count, 2 * std::bit_width(count / 2) + 1)));
  }
  CatchInterrupts();
  const auto lab_with = [&](const Release& release) {
    if (WasInterrupted()) throw Error("the search was interrupted");
    PoolOptions of_release = options;
    of_release.cublas = PlaceOf(release, AnnounceFetch);
    return std::make_unique<Pool>(of_release);
  };
  const VersionsFound found =
      BisectVersions(specimen, std::move(releases), report.machine().cublas_version(), lab_with);
  *report.mutable_versions() = VersionsInWords(found, missing);
  const bool any_passes =
      std::ranges::any_of(found.outcomes, [](const auto& x) { return Passed(x.second); });
  report.set_exit_code(found.range.first_failing ? kExitFailed
                       : any_passes && !WasInterrupted() && (missing.empty() || !arguments.fetch)
                           ? kExitPassed
                           : kExitUndecided);
}

}  // namespace gemmrepro
