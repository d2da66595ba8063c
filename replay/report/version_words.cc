#include "replay/report/version_words.h"

namespace gemmrepro {
namespace {

std::string VersionsHeadline(const pb::Versions& x) {
  if (x.first_failing().empty()) {
    const auto passing = std::ranges::count_if(x.tried(), Passed, &pb::ReleaseTried::outcome);
    return passing == 0
               ? "No release of cuBLAS could decide the call."
               : Format("The call passes in {} of cuBLAS, and fails in none that was tried.",
                        Count(passing, "release"));
  }
  if (!x.also_failing().empty()) {
    return Format(
        "The releases that fail do not lie side by side. The call fails from cuBLAS {} to {}, and "
        "also in {}.",
        x.first_failing(), x.last_failing(),
        Enumerate({x.also_failing().begin(), x.also_failing().end()}));
  }
  const std::string first =
      x.last_passing_before().empty()
          ? Format("The call fails in cuBLAS {}, and no older release was seen to pass.",
                   x.first_failing())
          : Format("The call first fails in cuBLAS {}, after {}.", x.first_failing(),
                   x.last_passing_before());
  return x.first_fixed().empty()
             ? Format("{} It still fails in {}, and no newer release was seen to pass.", first,
                      x.last_failing())
             : Format("{} It is first fixed in {}, after {}.", first, x.first_fixed(),
                      x.last_failing());
}

std::string ReleaseText(const pb::ReleaseTried& release) {
  const pb::Outcome& outcome = release.outcome();
  std::string text = OutcomeText(outcome);
  if (!IsDecided(outcome) && !outcome.reason().empty()) text += ": " + outcome.reason();
  for (const std::string& substitution : outcome.substitutions()) text += "; " + substitution;
  return text;
}

}  // namespace

pb::Versions VersionsInWords(const VersionsFound& found, const std::vector<std::string>& missing) {
  pb::Versions versions;
  const auto text_of = [&](std::optional<size_t> index) {
    return index ? VersionText(found.releases[*index].version) : "";
  };
  versions.set_last_passing_before(text_of(found.range.last_passing_before));
  versions.set_first_failing(text_of(found.range.first_failing));
  versions.set_last_failing(text_of(found.range.last_failing));
  versions.set_first_fixed(text_of(found.range.first_fixed));
  for (const size_t index : found.range.also_failing) versions.add_also_failing(text_of(index));
  for (size_t index = 0; index < found.releases.size(); ++index) {
    const Release& release = found.releases[index];
    if (!found.outcomes.contains(index)) {
      versions.add_not_tried(text_of(index));
      continue;
    }
    pb::ReleaseTried& tried = *versions.add_tried();
    tried.set_version(text_of(index));
    tried.set_source(Printable(release.wheel ? release.wheel->Requirement() : release.installed));
    *tried.mutable_outcome() = Abridged(found.outcomes.at(index));
  }
  for (const std::string& line : missing) versions.add_missing(Printable(line));
  return versions;
}

Document VersionsDocument(const pb::Report& report) {
  const pb::Versions& versions = report.versions();
  Document document{VersionsHeadline(versions),
                    MoodOf(report.exit_code()),
                    {{"Call", CallText(report.call())}, {"Releases"}}};
  for (const pb::ReleaseTried& release : versions.tried())
    document.sections.back().facts.emplace_back(release.version(), ReleaseText(release));
  if (!versions.not_tried().empty()) {
    document.sections.push_back(
        {"Not tried",
         Count(versions.not_tried_size(), "other release") +
             ". NVIDIA also mends older lines in patch releases, which may lie among them."});
  }
  for (const std::string& line : versions.missing())
    document.sections.push_back({"Missing", Sentence(line)});
  return document;
}

}  // namespace gemmrepro
