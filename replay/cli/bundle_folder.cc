#include "replay/cli/bundle_folder.h"

#include <filesystem>

#include "core/base/error.h"
#include "replay/search/replay.h"

namespace gemmrepro {
namespace {

// A refusal that the program survived matters less than any other failure. A call that cannot be
// decided must not hide behind those that pass.
int InterestOf(const pb::Outcome& outcome) {
  if (Failed(outcome)) return IsRefusal(outcome) ? 2 : 3;
  return IsDecided(outcome) ? 0 : 1;
}

}  // namespace

BundleFolder::BundleFolder(const std::string& path)
    : folder_(path), names_(folder_.List({}, {}).names) {}

void BundleFolder::ReplayAll(Lab& lab) {
  constexpr int64_t kMostPassingKept = 1000;
  constexpr size_t kMostWithOperands = 1000;  // Each keeps a file open.
  if (!lab.Hello().no_gpu().empty()) return;
  int most_interest = 0;
  int64_t passing = 0;
  for (size_t index = 0; index < names_.size(); ++index) {
    Bundle bundle = folder_.Open(names_[index]);
    const TrialResults results = Replay(lab, bundle);
    const pb::Outcome& outcome = results.OutcomeOrNotRun();
    if (InterestOf(outcome) > most_interest) subject_ = index;
    most_interest = std::max(most_interest, InterestOf(outcome));
    failures_ += Failed(outcome) ? 1 : 0;
    undecided_ += IsDecided(outcome) ? 0 : 1;
    if (!IsDecided(outcome) || (!Failed(outcome) && ++passing > kMostPassingKept)) continue;
    kept_.push_back({index,
                     {Printable(std::filesystem::path(bundle.name()).filename().native()),
                      SpecimenOf(bundle, results.EventIn(bundle.manifest())), outcome}});
    if (bundle.HasInputs()) with_operands_.push_back(std::move(bundle));
    if (with_operands_.size() > kMostWithOperands)
      throw Error("more than {} of the bundles have operands", Digits(kMostWithOperands));
  }
}

std::vector<Companion> BundleFolder::Companions() const {
  std::vector<Companion> others;
  for (const Replayed& replayed : kept_) {
    if (replayed.index != subject_) others.push_back(replayed.companion);
  }
  return others;
}

}  // namespace gemmrepro
