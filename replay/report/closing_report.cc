#include "replay/report/closing_report.h"

#include <algorithm>
#include <set>

#include "replay/report/json.h"
#include "replay/report/reports.h"

namespace gemmrepro {
namespace {

constexpr size_t kMostVerdicts = 3;
constexpr int kMostLaunches = 5;
constexpr size_t kMostOtherGroups = 20;

// Failures that differ only in their calls.
struct FailureGroup {
  const pb::RunFinding* first = nullptr;
  std::string bundle;  // The first one's.
  int64_t others = 0;
  int64_t occurrences_of_others = 0;
};

bool IsOfOneKind(const pb::RunFinding& a, const pb::RunFinding& b) {
  const bool is_refusal = a.trigger() == pb::TRIGGER_STATUS;
  return a.trigger() == b.trigger() && a.fatal() == b.fatal() && a.has_cause() == b.has_cause() &&
         a.cause() == b.cause() && a.recovered() == b.recovered() && a.guarding() == b.guarding() &&
         (!is_refusal || a.what() == b.what());
}

std::vector<FailureGroup> GroupsOf(const RunResult& result, const pb::RecordSummary& summary) {
  std::vector<FailureGroup> groups;
  for (int i = 0; i < summary.findings_size(); ++i) {
    const pb::RunFinding& finding = summary.findings(i);
    const auto group = std::ranges::find_if(
        groups, [&](const FailureGroup& known) { return IsOfOneKind(*known.first, finding); });
    if (group == groups.end()) {
      groups.push_back({&finding, finding.has_cause() ? result.failures[i].bundle : ""});
    } else {
      ++group->others;
      group->occurrences_of_others += finding.occurrences();
    }
  }
  return groups;
}

std::string SeenText(const pb::RunFinding& finding) {
  if (finding.occurrences() <= 1) return "";
  const int ranks = finding.ranks_size();
  return Format(", seen {} times{}", Digits(finding.occurrences()),
                ranks > 1 ? Format(" on {} ranks", Digits(ranks)) : "");
}

Document VerdictDocument(const FailureGroup& group) {
  const Bundle bundle = Bundle::Open(group.bundle);
  // The file learns of a recovery only when the run's last rank has ended.
  pb::Manifest manifest = bundle.manifest();
  manifest.set_recovered(group.first->recovered());
  const pb::Report report = ReportOn("record", group.bundle, std::move(manifest));
  Document document = DocumentOf(report);
  document.headline = "gemmrepro: " + document.headline;
  document.sections = LeadingSections(report, kMostLaunches);
  document.sections.push_back(
      {"Bundle", Format("{} ({}{})", group.bundle, RoundBytes(bundle.file().Size()),
                        SeenText(*group.first))});
  if (group.others > 0) {
    document.sections.push_back(
        {"Alike", Format("{} failed in the same way, {} in all. Each has a bundle beside this one.",
                         Count(group.others, "other distinct call"),
                         Count(group.occurrences_of_others, "time"))});
  }
  return document;
}

Section BriefSection(const FailureGroup& group) {
  const pb::RunFinding& first = *group.first;
  const int64_t times = first.occurrences() + group.occurrences_of_others;
  const std::string trigger = EnumWord(pb::Trigger_descriptor(), first.trigger());
  if (group.bundle.empty())
    return {"Lost", Format("{} of the kind {} got no bundle", Count(times, "failure"), trigger)};
  const std::string alike =
      group.others > 0 ? Format(", as did {} ({} in all)",
                                Count(group.others, "other distinct call"), Count(times, "time"))
                       : SeenText(first);
  return {"Failure",
          Format("{} {}{}: {}", first.call(), first.what(), alike,
                 CauseName(first.cause()) + (first.recovered() ? ", recovered" : "")),
          {{"$", group.bundle}}};
}

}  // namespace

std::vector<Document> ClosingDocuments(const RunResult& result, const pb::RecordSummary& summary) {
  std::vector<Document> documents;
  Document rest{.mood = Mood::kBad};
  int64_t kinds_left = 0;
  for (const FailureGroup& group : GroupsOf(result, summary)) {
    if (documents.size() < kMostVerdicts && !group.bundle.empty()) {
      documents.push_back(VerdictDocument(group));
      continue;
    }
    ++kinds_left;
    if (rest.sections.size() < kMostOtherGroups) rest.sections.push_back(BriefSection(group));
  }
  if (kinds_left == 0) return documents;
  rest.headline = Format("gemmrepro: the run had {} of failure.",
                         Count(kinds_left, documents.empty() ? "kind" : "other kind"));
  if (kinds_left > std::ssize(rest.sections))
    rest.sections.push_back({"More", "`record --summary FILE` lists them all."});
  documents.push_back(std::move(rest));
  return documents;
}

}  // namespace gemmrepro
