#include "replay/report/pack_report.h"

#include <algorithm>

namespace gemmrepro {

pb::Report PackReport(const std::string& path, const PackReader& pack) {
  pb::Report report;
  report.set_command("inspect");
  report.set_file(Printable(path));
  for (const std::string& name : pack.Names())
    report.add_members(Format("{}/{}{}", report.file(), name, kExtension));
  return report;
}

Document PackDocument(const pb::Report& report) {
  constexpr int kMostListed = 20;
  const int listed = std::min(report.members_size(), kMostListed);
  Section calls{"Calls"};
  for (int i = 0; i < listed; ++i) calls.facts.emplace_back("$", report.members(i));
  if (listed < report.members_size()) {
    calls.facts.emplace_back(
        "", Format("and {} more; --json lists all", Digits(report.members_size() - listed)));
  }
  return {.headline = Format("This is a pack of {}. Every command takes each as a bundle, by its "
                             "path or as {}/NUMBER.",
                             Count(report.members_size(), "call"), report.file()),
          .sections = {calls},
          .next_command = "gemmrepro corpus " + PathWord(report.file())};
}

}  // namespace gemmrepro
