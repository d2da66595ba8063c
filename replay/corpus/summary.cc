#include "replay/corpus/summary.h"

#include <algorithm>
#include <tuple>

#include "replay/corpus/shards.h"
#include "replay/report/exit_status.h"

namespace gemmrepro {
namespace {

struct Words {
  const char* title;
  const char* counted;
  int most_listed;
};

// By Standing.
constexpr auto kWords = std::to_array<Words>({{"Error", "in error", 100},
                                              {"Regressed", "regressed", 100},
                                              {"Fixed", "fixed", 100},
                                              {"Avoided", "avoided", 20},
                                              {"Known", "known to fail", 20},
                                              {"Skipped", "skipped", 20},
                                              {"Passed, but", "passed", 20}});

int64_t CountOf(const pb::CorpusReport& report, int standing) {
  return std::ranges::count(report.cases(), standing, &pb::Case::result);
}

// "2 regressed and 1 fixed".
std::string Counts(const pb::CorpusReport& report, int first, int last) {
  std::vector<std::string> counts;
  for (int standing = first; standing <= last; ++standing) {
    if (const int64_t count = CountOf(report, standing); count > 0)
      counts.push_back(Format("{} {}", Digits(count), kWords.at(standing).counted));
  }
  return Enumerate(counts);
}

std::string Headline(const pb::CorpusReport& report) {
  const pb::Totals& totals = report.totals();
  const std::string all = Count(report.cases_size(), "case");
  if (report.cases().empty()) return "This shard has no bundles.";
  if (totals.skipped() == report.cases_size())
    return Format("Nothing was decided. Of {}, none could be run.", all);
  if (report.exit_code() != kExitPassed)
    return Format("The corpus is not as expected. Of {}: {}.", all,
                  Counts(report, pb::STANDING_ERROR, pb::STANDING_FIXED));
  if (report.only_checked())
    return Format("The files of {} are sound, and their verdicts are as expected. Nothing was run.",
                  Count(report.cases_size(), "bundle"));
  return Format("The corpus is as expected. Of {}: {}.", all,
                Counts(report, pb::STANDING_AVOIDED, pb::STANDING_PASSED));
}

std::string NextCommand(const pb::CorpusReport& report) {
  for (const pb::Case& one : report.cases()) {
    const std::string file = PathWord(one.file());
    if (one.result() == pb::STANDING_REGRESSED)
      return Format("gemmrepro {} {}", report.only_checked() ? "inspect" : "bisect", file);
    if (one.result() == pb::STANDING_FIXED) {
      const std::string folder = one.file().substr(0, one.file().rfind('/'));
      return Format("gemmrepro corpus {} --add {}", PathWord(folder), file);
    }
  }
  return report.exit_code() == kExitUndecided ? "gemmrepro doctor" : "";
}

}  // namespace

void Conclude(pb::CorpusReport& report) {
  report.set_command("corpus");
  std::stable_sort(report.mutable_cases()->pointer_begin(), report.mutable_cases()->pointer_end(),
                   [](const pb::Case* a, const pb::Case* b) {
                     return std::tie(a->name(), a->gpu()) < std::tie(b->name(), b->gpu());
                   });
  pb::Totals& totals = *report.mutable_totals();
  for (int standing = 0; standing <= pb::Standing_MAX; ++standing) {
    pb::Totals::GetReflection()->SetInt64(&totals, pb::Totals::descriptor()->field(standing),
                                          CountOf(report, standing));
  }
  const bool all_skipped = totals.skipped() > 0 && totals.skipped() == report.cases_size();
  report.set_exit_code(totals.regressed() + totals.fixed() > 0 ? kExitFailed
                       : totals.error() > 0                    ? kExitBadInput
                       : all_skipped                           ? kExitUndecided
                                                               : kExitPassed);
}

Document DocumentOf(const pb::CorpusReport& report) {
  Document document{.headline = Headline(report),
                    .mood = MoodOf(report.exit_code()),
                    .next_command = NextCommand(report)};
  const bool only_one_reason = std::ranges::all_of(report.cases(), [&](const pb::Case& one) {
    return one.result() == pb::STANDING_SKIPPED && one.reason() == report.cases(0).reason();
  });
  for (int standing = 0; standing <= pb::STANDING_PASSED; ++standing) {
    const Words& words = kWords.at(standing);
    Section section{words.title};
    int64_t count = 0;
    for (const pb::Case& one : report.cases()) {
      if (one.result() != standing || one.reason().empty() || ++count > words.most_listed) continue;
      const std::string where = report.machines_size() > 1 ? " on " + one.gpu() : "";
      section.facts.emplace_back("", Format("{}{}: {}", one.name(), where, one.reason()));
    }
    if (section.facts.empty()) continue;
    if (const int64_t rest = count - words.most_listed; rest > 0)
      section.facts.emplace_back("", Format("and {} more; --json lists all", Digits(rest)));
    if (only_one_reason) section = {words.title, report.cases(0).reason(), {}};
    document.sections.push_back(std::move(section));
  }
  if (report.exit_code() == kExitFailed || report.exit_code() == kExitBadInput)
    document.sections.push_back({"In all", Counts(report, 0, pb::Standing_MAX), {}});
  for (const std::string& machine : report.machines())
    document.sections.push_back({"Machine", machine, {}});
  if (report.has_shard())
    document.sections.push_back(
        {"Shard", ShardText(report.shard().index(), report.shard().count()), {}});
  return document;
}

}  // namespace gemmrepro
