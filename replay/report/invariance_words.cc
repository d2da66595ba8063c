#include "replay/report/invariance_words.h"

#include <algorithm>

namespace gemmrepro {
namespace {

constexpr int kMostIntervalsShown = 12;

bool KeepsBits(const pb::Invariance& x) {
  return x.intervals_size() == 1 && !x.intervals(0).rows_disagree() && !x.varies_between_runs();
}

// Such as "every n from 1 to 1,024, and some up to 8,192 (1,027 sizes in all)".
std::string SizesText(const pb::Invariance& x, int64_t every_size_through, int64_t sizes_tried) {
  const int64_t largest = x.intervals().empty() ? 0 : x.intervals().rbegin()->last();
  std::string dense = Format("every {} from 1 to {}", x.size(), Digits(every_size_through));
  if (every_size_through >= largest) return dense;
  return Format("{}, and some up to {} ({} in all)", dense, Digits(largest),
                Count(sizes_tried, "size"));
}

// What is different at the interval's lower edge.
std::string EdgeText(const pb::BatchInterval* before, const pb::BatchInterval& interval) {
  if (!interval.has_first_algorithm()) return "its algorithm was not seen";
  if (before == nullptr || !before->has_last_algorithm())
    return AlgorithmText(interval.first_algorithm());
  const pb::Algorithm& was = before->last_algorithm();
  const pb::Algorithm& now = interval.first_algorithm();
  return was.SerializeAsString() == now.SerializeAsString() ? "the same algorithm"
                                                            : AlgorithmChange(was, now);
}

// Such as ": cuBLAS changes the split-K with it", or nothing if no change was seen. Split-K changes
// the order of a sum for sure, so it comes first.
std::string CauseText(const pb::Invariance& x) {
  bool split_changes = false;
  bool kernel_changes = false;
  for (int i = 1; i < x.intervals_size(); ++i) {
    if (!x.intervals(i - 1).has_last_algorithm() || !x.intervals(i).has_first_algorithm()) continue;
    const pb::Algorithm& was = x.intervals(i - 1).last_algorithm();
    const pb::Algorithm& now = x.intervals(i).first_algorithm();
    if (std::max(was.split_k(), 1) != std::max(now.split_k(), 1))
      split_changes = true;
    else
      kernel_changes |= was.SerializeAsString() != now.SerializeAsString();
  }
  if (split_changes)
    return Format(": cuBLAS changes the split-K{} with it",
                  kernel_changes ? ", or the kernel," : "");
  return kernel_changes ? ": cuBLAS changes the kernel with it" : "";
}

Section IntervalsSection(const pb::Invariance& x) {
  const std::string sizes = SizesText(x, x.every_size_through(), x.sizes_tried());
  if (x.varies_between_runs())
    return {"Batch sizes", "not compared, since two runs of one size already differ in their bits"};
  Section section{"Batch sizes",
                  KeepsBits(x)
                      ? "a row has the same bits at " + sizes
                      : Format("tried {}. Each line has what changes at its first size.", sizes)};
  for (int i = 0; !KeepsBits(x) && i < std::min(x.intervals_size(), kMostIntervalsShown); ++i) {
    const pb::BatchInterval& interval = x.intervals(i);
    const std::string last =
        interval.last() > interval.first() ? " to " + Digits(interval.last()) : "";
    section.facts.emplace_back(
        Format("{} = {}{}", x.size(), Digits(interval.first()), last),
        Format("bits {}{}; {}", interval.bits(),
               interval.rows_disagree() ? ", and other bits in other rows" : "",
               EdgeText(i > 0 ? &x.intervals(i - 1) : nullptr, interval)));
  }
  if (x.intervals_size() > kMostIntervalsShown)
    section.facts.emplace_back(
        "", Format("--json lists {} more", x.intervals_size() - kMostIntervalsShown));
  if (x.has_failure())
    section.facts.emplace_back("", Format("at {} = {} the call {}", x.size(),
                                          Digits(x.failing_size()), OutcomeText(x.failure())));
  else if (x.sizes_refused() > 0)
    section.facts.emplace_back("", Format("{} could not be run", Count(x.sizes_refused(), "size")));
  return section;
}

std::string SlowdownsText(const pb::Invariance& x, const pb::InvariantCure& cure) {
  std::vector<std::string> parts;
  for (const pb::Slowdown& one : cure.slowdowns())
    parts.push_back(Format("{:.2f} at {} = {}", one.ratio(), x.size(), Digits(one.size())));
  return parts.empty() ? "Its cost could not be measured."
                       : Format("The call's time is multiplied by {}.", Enumerate(parts));
}

}  // namespace

std::string InvarianceHeadline(const pb::Invariance& x) {
  if (x.has_failure())
    return Format("At {} = {} the call {}.", x.size(), Digits(x.failing_size()),
                  OutcomeText(x.failure()));
  if (x.varies_between_runs()) return "Its bits vary from run to run.";
  if (x.intervals().empty() || KeepsBits(x)) return "";
  return Format("A row's bits depend on the batch size{}.", CauseText(x));
}

std::vector<Section> InvarianceSections(const pb::Invariance& x, bool is_stored) {
  std::vector<Section> sections = {IntervalsSection(x)};
  for (const pb::InvariantCure& cure : x.cures()) {
    Section section{sections.size() == 1 ? "Same bits" : "Or",
                    Format("with {}, at {}. {}", cure.change(),
                           SizesText(x, cure.every_size_through(), cure.sizes_tried()),
                           SlowdownsText(x, cure))};
    if (is_stored)
      section.facts.emplace_back("", "This line is the bundle's own: read it before you run it.");
    section.facts.emplace_back("$", cure.paste());
    sections.push_back(std::move(section));
  }
  if (!x.cures().empty())
    sections.back().facts.emplace_back(
        "", "This was shown for this m and k. Bisect the model's other GEMMs too.");
  if (x.cures().empty() && !KeepsBits(x) && !x.varies_between_runs()) {
    sections.push_back({"Same bits", x.ran_out_of_time()
                                         ? "no cure was found in time (--budget)"
                                         : "no setting or algorithm that was tried keeps them"});
  }
  return sections;
}

}  // namespace gemmrepro
