#include "replay/report/import_document.h"

namespace gemmrepro {

Document ImportDocument(const pb::Imported& result, const std::string& folder) {
  constexpr int kListedCalls = 20;
  Document document{
      .headline = Format("Wrote {} to {}.", Count(result.bundles_size(), "bundle"), folder),
      .mood = Mood::kGood};
  const pb::Imported::Bundle* first_failure = nullptr;
  for (const pb::Imported::Bundle& x : result.bundles()) {
    const bool failed = x.observed().status() != 0 || x.observed().has_algorithms_found();
    if (failed && first_failure == nullptr) first_failure = &x;
    if (std::ssize(document.sections) >= kListedCalls) continue;
    Section& section =
        document.sections.emplace_back("Call", CallText(x.call()), Facts{{"file", x.file()}});
    if (x.observed().status() != 0)
      section.facts.emplace_back("status", StatusName(x.observed().status()));
    if (x.occurrences() > 1) section.facts.emplace_back("seen", Count(x.occurrences(), "time"));
    if (const auto& names = x.call().assumed(); !names.empty())
      section.facts.emplace_back("assumed", Join({names.begin(), names.end()}, ", "));
  }
  if (result.bundles_size() > kListedCalls)
    document.sections.push_back(
        {"And", Count(result.bundles_size() - kListedCalls, "more call"), {}});
  document.next_command =
      "gemmrepro replay " +
      PathWord((first_failure != nullptr ? *first_failure : result.bundles(0)).file());
  return document;
}

}  // namespace gemmrepro
