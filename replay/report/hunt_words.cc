#include <algorithm>

#include "core/case/traits.h"
#include "replay/report/exit_status.h"
#include "replay/report/hunt_report.h"
#include "replay/report/json.h"
#include "replay/report/junit.h"
#include "replay/search/hunt/sweep.h"

namespace gemmrepro {
namespace {

using Values = google::protobuf::RepeatedField<int64_t>;

std::string TraitLabel(std::string_view name) {
  return std::string(std::ranges::find(kTraits, name, &TraitInfo::name)->label);
}

std::string NeedsText(const pb::FoundKind& kind) {
  std::vector<std::string> needs;
  for (const std::string& name : kind.needs()) needs.push_back(TraitLabel(name));
  std::vector<std::string> ids;
  for (const int id : kind.algorithm_ids()) ids.push_back(std::to_string(id));
  return Format("{}Seen with {} inputs{}.",
                needs.empty() ? "" : "It needs " + Enumerate(needs) + ". ",
                Enumerate({kind.input_types().begin(), kind.input_types().end()}),
                ids.empty() ? "" : ", under algorithm " + Enumerate(ids));
}

std::string ListingText(const pb::FoundKind& kind) {
  if (kind.is_of_one_gpu()) {
    return Format(
        "It passes on another GPU of the same model, so GPU {} may be faulty. That GPU "
        "took no further part.",
        kind.device());
  }
  if (!kind.has_known_bug())
    return "Not listed: it fits none of NVIDIA's issues that gemmrepro knows.";
  pb::Findings findings;
  *findings.mutable_known_bug() = kind.known_bug();
  return "Known. " + KnownBugText(findings);
}

Section KindSection(const std::string& title, const pb::FoundKind& kind, bool is_confirmed) {
  Section section{title, Format("{}. Seen {}.", KindText(kind), Count(kind.failures(), "time"))};
  for (const std::string& line : {kind.input_types().empty() ? "" : NeedsText(kind), kind.trigger(),
                                  kind.origin(), is_confirmed ? ListingText(kind) : ""}) {
    if (!line.empty()) section.facts.emplace_back("", line);
  }
  for (const pb::Call& call : kind.suspects()) section.facts.emplace_back("", CallText(call));
  for (const int result : kind.other_results())
    section.facts.emplace_back(
        "", Format("It has also ended in {}.", EnumWord(pb::Result_descriptor(), result)));
  if (kind.is_flaky())
    section.facts.emplace_back("",
                               "It fails in only some runs, so calls that passed may have it too.");
  section.facts.emplace_back("$", kind.file());
  return section;
}

// "584 1160-1170 2000", where a range has every swept value between its ends.
std::string ValuesText(const Values& values, int64_t step) {
  constexpr size_t kMostShown = 400;
  std::vector<std::string> parts;
  for (int first = 0, last = 0; first < values.size(); first = ++last) {
    if (parts.size() == kMostShown) {
      parts.push_back(Format("and {} more (see --json)", Digits(values.size() - first)));
      break;
    }
    while (last + 1 < values.size() && values[last + 1] == values[last] + step) ++last;
    parts.push_back(last == first ? Format("{}", values[first])
                                  : Format("{}-{}", values[first], values[last]));
  }
  return Join(parts, " ");
}

int64_t SweptValues(const pb::SizeFindings& size) {
  return (size.last() - size.first()) / size.step() + 1;
}

Section SizeSection(const pb::SizeFindings& size) {
  const pb::ValueLists& values = size.values();
  Section section{
      "Size",
      Format("{} Of {} from {} to {}, in {} each, {} seen to fail.", SizeName(size),
             Count(SweptValues(size), "value"), Digits(size.first()), Digits(size.last()),
             Count(size.calls_size(), "call"),
             values.failing().empty() ? "none was"
                                      : Digits(values.failing_size()) +
                                            (values.failing_size() == 1 ? " was" : " were"))};
  for (const auto& [name, list] : {std::pair{"failing", &values.failing()},
                                   {"refused", &values.refused()},
                                   {"undecided", &values.undecided()}}) {
    if (!list->empty()) section.facts.emplace_back(name, ValuesText(*list, size.step()));
  }
  // With no failure, they show whether X is the size that the reader has in mind.
  constexpr size_t kMostLines = 12;
  for (const pb::CallFindings& call : size.calls()) {
    const int failing = call.values().failing_size();
    if (failing > 0)
      section.facts.emplace_back("in", Format("{}: {}", call.call(), Count(failing, "value")));
    else if (values.failing().empty() && section.facts.size() < kMostLines)
      section.facts.emplace_back("", call.call());
  }
  return section;
}

// "57 of 57", and those that no checked run had.
std::string ShareText(const google::protobuf::RepeatedPtrField<pb::Covered>& all) {
  constexpr size_t kMostNamed = 8;
  std::vector<std::string> missed;
  for (const pb::Covered& x : all) {
    if (x.runs() == 0) missed.push_back(x.name());
  }
  const std::string share = Format("{} of {}", all.size() - std::ssize(missed), all.size());
  return missed.empty() || missed.size() > kMostNamed ? share
                                                      : share + ": not " + Enumerate(missed, "or");
}

std::string NamesText(const google::protobuf::RepeatedPtrField<pb::Covered>& all) {
  std::vector<std::string> names;
  for (const pb::Covered& x : all) names.push_back(x.name());
  return Join(names, " ");
}

Section CoverageSection(const pb::HuntReport& report) {
  const pb::HuntCoverage& x = report.coverage();
  std::vector<std::string> seeds;
  for (const uint64_t seed : report.seeds()) seeds.push_back(std::to_string(seed));
  Section section{"Covered",
                  Format("{} of {} in {:.0f} s{}.", Count(x.runs_checked(), "checked run"),
                         Count(x.calls(), "call"), report.seconds(),
                         seeds.empty() ? "" : ", with --seed " + Enumerate(seeds))};
  if (report.sizes().empty() && x.runs_checked() > 0) {
    section.facts = {{"entry points", ShareText(x.entry_points())},
                     {"input types", NamesText(x.input_types())},
                     {"epilogues", ShareText(x.epilogues())},
                     {"traits", ShareText(x.traits())},
                     {"algorithm ids", NamesText(x.algorithms())}};
  }
  if (x.gpus_size() > 1) section.facts.emplace_back("GPUs", NamesText(x.gpus()));
  return section;
}

Section GapsSection(const pb::HuntReport& report) {
  const pb::HuntCoverage& x = report.coverage();
  Section section{"Not checked"};
  const auto add = [&](int64_t count, std::string_view noun, std::string_view why) {
    if (count > 0) section.facts.emplace_back("", Format("{} {}", Count(count, noun), why));
  };
  add(x.runs_refused(), "run", "that cuBLAS refused, or offered no algorithm for");
  add(x.runs_avoided(), "run", "that looked like a kind already found");
  add(x.runs_undecided(), "run", "that could not be made or judged here");
  add(x.calls_excluded(), "call", "that a known bug says may hang");
  add(report.unswept_calls(), "recorded GEMM", "with none of those sizes; `corpus` checks them");
  for (const int device : x.gpus_left_out())
    section.facts.emplace_back(
        "", Format("GPU {0}, which is of another model; --device {0} hunts there", device));
  for (const std::string& why : report.cut_short())
    section.facts.emplace_back("", "It was cut short: " + why + ".");
  return section;
}

std::string HuntHeadline(const pb::HuntReport& report) {
  const std::string runs = Count(report.coverage().runs_checked(), "checked run");
  int64_t failing = 0;
  int64_t values = 0;
  for (const pb::SizeFindings& size : report.sizes()) {
    failing += size.values().failing_size();
    values += SweptValues(size);
  }
  const auto of_gpu = std::ranges::find_if(report.kinds(), &pb::FoundKind::is_of_one_gpu);
  if (of_gpu != report.kinds().end())
    return Format("GPU {} may be faulty: a call fails there, and passes on another.",
                  of_gpu->device());
  if (failing > 0)
    return Format("The recorded calls fail at {} of {}.", Digits(failing), Count(values, "size"));
  if (!report.kinds().empty()) {
    const int64_t known = std::ranges::count_if(report.kinds(), &pb::FoundKind::has_known_bug);
    return Format("Found {} of failure in {}: {} known, {} not listed.",
                  Count(report.kinds_size(), "kind"), runs, known, report.kinds_size() - known);
  }
  if (!report.unconfirmed().empty()) return "Some runs failed, but no failure was confirmed.";
  if (report.exit_code() == kExitPassed) return Format("No failure in {}.", runs);
  return report.coverage().runs_checked() == 0
             ? "Nothing was checked."
             : Format("No failure in {}, but not all was checked.", runs);
}

}  // namespace

std::string SizeName(const pb::SizeFindings& size) {
  constexpr int kMostNamed = 5;
  std::vector<std::string> values;
  for (const int64_t value : size.recorded()) values.push_back(std::to_string(value));
  return Format("X was {} in the recording.",
                size.recorded_size() <= kMostNamed
                    ? Enumerate(values)
                    : Format("{} to {}", values.front(), values.back()));
}

std::string KindText(const pb::FoundKind& kind) {
  return Format("{} {}",
                kind.suspects().empty()
                    ? CallText(kind.call())
                    : Format("One of {} that ran at once", Count(kind.suspects_size(), "call")),
                kind.symptom());
}

Document DocumentOf(const pb::HuntReport& report) {
  const std::string part = report.shard().empty() ? "" : Format("Shard {} alone: ", report.shard());
  Document document{part + HuntHeadline(report), MoodOf(report.exit_code())};
  std::vector<Section>& sections = document.sections;
  for (const pb::SizeFindings& size : report.sizes()) sections.push_back(SizeSection(size));
  for (int i = 0; i < report.kinds_size(); ++i)
    sections.push_back(KindSection(Format("Kind {}", i + 1), report.kinds(i), true));
  for (const pb::FoundKind& kind : report.unconfirmed())
    sections.push_back(KindSection("Unconfirmed", kind, false));
  sections.push_back(CoverageSection(report));
  if (Section gaps = GapsSection(report); !gaps.facts.empty()) sections.push_back(gaps);
  for (const std::string& machine : report.machines()) sections.push_back({"Machine", machine});
  const auto unlisted = std::ranges::find_if(report.kinds(), [](const pb::FoundKind& x) {
    return !x.has_known_bug() && !x.is_of_one_gpu();
  });
  if (!report.rules().empty())
    document.next_command =
        Format("gemmrepro record --rules {} -- YOUR COMMAND", PathWord(report.rules()));
  else if (unlisted != report.kinds().end())
    document.next_command = "gemmrepro share " + PathWord(unlisted->file());
  return document;
}

std::string JunitXml(const pb::HuntReport& report) {
  const std::string machine = report.machines().empty() ? "gemmrepro" : report.machines(0);
  std::vector<JunitTest> tests;
  const bool is_whole = report.cut_short().empty() && report.exit_code() != kExitUndecided;
  tests.push_back({.group = machine,
                   .name = "the hunt",
                   .seconds = report.seconds(),
                   .state = is_whole ? JunitTest::kPassed : JunitTest::kError,
                   .type = "undecided",
                   .message = Join({report.cut_short().begin(), report.cut_short().end()}, "; "),
                   .text = HuntHeadline(report)});
  for (const pb::FoundKind& kind : report.kinds()) {
    tests.push_back({.group = machine,
                     .name = kind.name(),
                     .state = JunitTest::kFailed,
                     .type = kind.has_known_bug() ? "known" : "not_listed",
                     .message = KindText(kind),
                     .text = Format("{}: {} {}", kind.file(), kind.trigger(), ListingText(kind))});
  }
  return JunitSuite("gemmrepro hunt", report.seconds(), tests);
}

}  // namespace gemmrepro
