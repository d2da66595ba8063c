#include "replay/search/version_bisect.h"

#include <algorithm>

#include "core/base/error.h"
#include "replay/search/confirm.h"

namespace gemmrepro {
namespace {

// A flaky failure must have had its chance before a release counts as passing.
Confirmation TryRelease(Lab& lab, const Specimen& specimen, int runs_to_pass) {
  if (!lab.Hello().no_gpu().empty()) throw Error("{}", lab.Hello().no_gpu());
  Experiment experiment(lab, specimen);
  Confirmation seen = Confirm(experiment);
  if (Passed(seen.outcome) && runs_to_pass > seen.runs) {
    const pb::Outcome again = experiment.TryToFail({experiment.subject()}, runs_to_pass);
    if (!Passed(again)) seen.outcome = again;
  }
  return seen;
}

}  // namespace

VersionsFound BisectVersions(const Specimen& specimen, std::vector<Release> releases,
                             int own_version,
                             const std::function<std::unique_ptr<Lab>(const Release&)>& lab_with) {
  VersionsFound found{std::move(releases)};
  std::vector<bool> is_free;
  for (const Release& release : found.releases) is_free.push_back(!release.must_be_fetched);
  std::vector<size_t> likely;
  for (const int version : {own_version, specimen.provenance.cublas_version}) {
    const auto release = std::ranges::find(found.releases, version, &Release::version);
    if (release != found.releases.end()) likely.push_back(release - found.releases.begin());
  }
  std::optional<Confirmation> first_failure;
  found.range = SearchReleases(is_free, likely, [&](size_t index) -> std::optional<bool> {
    Confirmation seen;
    try {
      seen = TryRelease(*lab_with(found.releases[index]), specimen,
                        first_failure ? first_failure->runs_to_pass : 1);
    } catch (const Error& error) {
      SetImpossible(error.what(), seen.outcome);
    }
    found.outcomes[index] = seen.outcome;
    if (Passed(seen.outcome)) return false;
    // An older release refuses what it cannot do yet. That is not the failure of a call that ran.
    const bool is_new_refusal = IsRefusal(seen.outcome) && specimen.provenance.was_accepted;
    if (!first_failure && Failed(seen.outcome) && !is_new_refusal) first_failure = seen;
    if (first_failure && SameFailure(first_failure->outcome, seen.outcome)) return true;
    return std::nullopt;
  });
  return found;
}

}  // namespace gemmrepro
