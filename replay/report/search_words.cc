#include "replay/report/search_words.h"

#include "proto/read/convert.h"
#include "replay/report/change_words.h"
#include "replay/report/phrases.h"
#include "replay/report/rule_words.h"

namespace gemmrepro {
namespace {

// Completes "Not tried: ...".
std::string OmissionText(const Omission& omission) {
  using enum Omission::Kind;
  switch (omission.kind) {
    case kAllButMemory:
      return "algorithms, workspace sizes and other changes, since the call's memory is the "
             "trigger";
    case kAllSinceTheCallIsIgnored:
      return "algorithms, workspace sizes and other changes, since the failure does not depend on "
             "the call";
    case kAlgorithmsOfGroupedCall:
      return "algorithms, because cuBLASLt has no form of a grouped call";
    case kAlgorithmsNotListed:
      return "algorithms, because " + omission.obstacle;
    case kAlgorithmsNeedingMoreWorkspace:
      return "algorithms that need more workspace, since more of it alone is a cure";
    case kAlgorithmsForLackOfTime:
      return "further algorithms, for lack of time (--budget, --exhaustive)";
    case kWorkspaceCannotBeSet:
      return "workspace sizes, because this cuBLAS has no cublasSetWorkspace";
    case kWorkspacesForLackOfTime:
      return "some workspace sizes, for lack of time";
    case kBatchSizes:
      return "batch sizes, which need time, plain matrices in column order of at most 1 GiB and an "
             "output of 16 "
             "bits or more";
    case kLibraryDidNotStart:
      return "another cuBLAS, because " + omission.obstacle;
    case kChangesForLackOfTime:
      break;
  }
  std::vector<std::string> axes;
  for (const Axis axis : omission.axes) axes.emplace_back(AxisName(axis));
  return Format("some changes of {}, for lack of time (--budget)", Enumerate(axes));
}

std::string LayoutTriggerText(const LayoutTrigger& trigger, const CallSpec& call) {
  std::vector<std::string> others;
  for (const Role role : trigger.better_aligned) others.push_back(LdName(call, role));
  const std::string name = LdName(call, trigger.role);
  return others.empty() ? Format("{} is not aligned to {} bytes", name, kVectorAlignment)
                        : Format("{} is less aligned than {}", name, Enumerate(others));
}

void AddReach(const Reach& reach, pb::Workaround& shown) {
  shown.set_holds_for_other_shapes(reach.holds_for_neighbours);
  shown.set_other_shapes_tried(reach.shapes_tried);
  if (const std::optional<Size>& x = reach.still_fails)
    shown.set_still_fails(Format("m={} n={} k={}{}", x->m, x->n, x->k,
                                 x->batch > 1 ? Format(" batch={}", x->batch) : ""));
  shown.mutable_not_cured()->Add(reach.not_cured.begin(), reach.not_cured.end());
}

pb::InvariantCure CureInWords(const InvariantCure& cure, const Case& subject,
                              const Circumstances& circumstances) {
  ChangeWords words = WordsOf(cure.change, subject, circumstances);
  if (const auto* pinned = std::get_if<change::UseAlgorithm>(&cure.change)) {
    words = {Format("a rule for the guard that always runs {}",
                    AlgorithmText(ToMessage(pinned->config))),
             "gemmrepro bisect BUNDLE --rules same-bits.toml && gemmrepro record --rules "
             "same-bits.toml -- YOUR COMMAND"};
  }
  pb::InvariantCure shown;
  shown.set_axis(std::string(AxisName(AxisOf(cure.change))));
  shown.set_change(words.name);
  shown.set_paste(words.paste);
  shown.set_every_size_through(cure.every_size_through);
  shown.set_sizes_tried(cure.sizes_tried);
  for (const auto& [size, ratio] : cure.slowdowns) {
    pb::Slowdown& slowdown = *shown.add_slowdowns();
    slowdown.set_size(size);
    slowdown.set_ratio(ratio);
  }
  return shown;
}

}  // namespace

pb::Findings FindingsInWords(const Bisected& bisected, const Case& subject) {
  pb::Findings findings = bisected.measured;
  if (bisected.invariance) {
    pb::Invariance& shown = *findings.mutable_invariance() = bisected.invariance->measured;
    for (const InvariantCure& cure : bisected.invariance->cures)
      *shown.add_cures() = CureInWords(cure, subject, bisected.circumstances);
  }
  if (bisected.layout_trigger)
    findings.set_layout_trigger(LayoutTriggerText(*bisected.layout_trigger, subject.call()));
  if (bisected.rule) findings.mutable_algorithms()->set_rule_text(RuleText(*bisected.rule));
  for (const Probe& probe : bisected.probes) {
    pb::Probe& shown = *findings.add_probes();
    shown.set_axis(std::string(AxisName(AxisOf(probe.change))));
    shown.set_change(WordsOf(probe.change, subject, bisected.circumstances).name);
    *shown.mutable_outcome() = probe.outcome;
  }
  if (const std::optional<Workaround>& workaround = bisected.workaround) {
    const ChangeWords words = WordsOf(workaround->change, subject, bisected.circumstances);
    pb::Workaround& shown = *findings.mutable_workaround();
    shown.set_axis(std::string(AxisName(AxisOf(workaround->change))));
    shown.set_change(words.name);
    shown.set_paste(words.paste);
    shown.set_seconds_per_call(workaround->seconds_per_call);
    shown.set_slowdown(workaround->slowdown);
    shown.set_other_failing_bundles(bisected.other_failing_bundles);
    AddReach(workaround->reach, shown);
  }
  if (bisected.known_bug != nullptr)
    *findings.mutable_known_bug() = KnownBugInWords(*bisected.known_bug);
  for (const Omission& omission : bisected.omissions)
    findings.add_not_tried(OmissionText(omission));
  return findings;
}

pb::KnownBug KnownBugInWords(const KnownBug& bug) {
  pb::KnownBug shown;
  shown.set_id(std::string(bug.id));
  shown.set_summary(std::string(bug.summary));
  shown.set_fixed_in(std::string(bug.fixed_in));
  return shown;
}

std::string SimplificationText(const Simplification& simplification) {
  using enum Simplification::Kind;
  switch (simplification.kind) {
    case kDroppedOperands:
      return "dropped the stored operands: generated data fails too";
    case kCroppedOperands:
      return "kept the stored inputs, cropped: generated data does not fail";
    case kKeptOneGroup:
      return Format("kept only group {}", simplification.group);
    case kPinnedAlgorithm:
      return Format("pinned the algorithm that ran ({}), through cublasLtMatmul",
                    AlgorithmText(ToMessage(simplification.algorithm)));
    case kNoGraphCapture:
      return "left out the graph capture";
    case kNoEpilogue:
      return "left out the epilogue";
    case kNoAliasing:
      return "gave each buffer memory of its own";
    case kAligned:
      return Format("aligned {}", InfoOf(simplification.role).label);
    case kNoPadding:
      return Format("removed the padding of {}", InfoOf(simplification.role).label);
    case kPlainScalars:
      return "set alpha to 1 and beta to 0, on the host";
    case kDefaultSetting:
      break;
  }
  return Format("left {} at its default", InfoOf(simplification.setting).name);
}

}  // namespace gemmrepro
