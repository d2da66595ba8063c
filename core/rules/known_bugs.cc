#include "core/rules/known_bugs.h"

#include <algorithm>

#include "core/call/placement.h"

namespace gemmrepro {
namespace {

bool Affects(const KnownBug& bug, int version, int capability) {
  const bool on_this_gpu =
      bug.gpu_majors.empty() || std::ranges::count(bug.gpu_majors, capability / 10) > 0;
  return on_this_gpu && std::ranges::any_of(bug.affected, [&](const KnownBug::Versions& range) {
           const int first =
               range.first > 0 ? range.first : CublasVersion(MajorOfVersion(range.fixed) - 1);
           return version >= first && version < range.fixed;
         });
}

bool FitsAPart(const KnownBug& bug, const Call& call, const Symptom& symptom) {
  return AnyPart(call, [&](const Call& part) { return bug.fits(part, symptom); });
}

// The bug of one algorithm must be of the one that ran, and must account for every failure of it.
// It does not explain a call that no configuration gets right.
bool ExplainsTheAlgorithms(const KnownBug& bug, const Call& call, const Symptom& symptom) {
  if (!bug.algorithm) return true;
  // A worker that hangs never says which algorithm ran.
  if (!symptom.algorithm) return symptom.result == Result::kHang;
  if ((*symptom.algorithm)[Knob::id] != *bug.algorithm) return false;
  const std::vector<Config>& failing = symptom.failing_configurations;
  const auto is_its_own = [&](const Config& x) { return x[Knob::id] == *bug.algorithm; };
  if (!symptom.some_configuration_passes && !std::ranges::all_of(failing, is_its_own)) return false;
  Symptom of_config = symptom;
  return std::ranges::all_of(failing, [&](const Config& config) {
    of_config.algorithm = config;
    return !is_its_own(config) || FitsAPart(bug, call, of_config);
  });
}

}  // namespace

std::vector<const KnownBug*> KnownBugsOf(int version, int capability) {
  // Never destroyed: inside a recorded program, calls arrive until the very end.
  static const auto* all = new std::vector<KnownBug>(ListKnownBugs());
  std::vector<const KnownBug*> bugs;
  for (const KnownBug& bug : *all) {
    if (Affects(bug, version, capability)) bugs.push_back(&bug);
  }
  return bugs;
}

bool MayHang(const Call& call, int version, int capability) {
  return std::ranges::any_of(KnownBugsOf(version, capability), [&](const KnownBug* bug) {
    return std::ranges::count(bug->results, Result::kHang) > 0 && FitsAPart(*bug, call, {});
  });
}

const KnownBug* MatchKnownBug(const Call& call, const Symptom& symptom, int version,
                              int capability) {
  for (const KnownBug* bug : KnownBugsOf(version, capability)) {
    if (std::ranges::count(bug->results, symptom.result) > 0 && FitsAPart(*bug, call, symptom) &&
        ExplainsTheAlgorithms(*bug, call, symptom))
      return bug;
  }
  return nullptr;
}

}  // namespace gemmrepro
