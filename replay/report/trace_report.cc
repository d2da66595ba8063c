#include "replay/report/trace_report.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "proto/read/queries.h"
#include "replay/compare/first_difference.h"
#include "replay/report/difference_words.h"
#include "replay/report/differences.h"
#include "replay/report/timeline_phrases.h"
#include "replay/report/trace_words.h"

namespace gemmrepro {
namespace {

constexpr int kMostOtherProcesses = 8;
constexpr std::array<const char*, 2> kSideNames = {"first", "second"};

// As a bundle would hold it, with the one GPU that it ran on.
pb::Manifest AsManifest(const pb::TraceSide& side) {
  pb::Manifest manifest;
  pb::Event& event = *manifest.add_events();
  *event.mutable_call() = side.differing().call();
  *event.mutable_observed() = side.differing().observed();
  pb::Environment& environment = *manifest.mutable_environment() = side.environment();
  environment.clear_gpus();
  if (!side.environment().gpus().empty())
    *environment.add_gpus() = GpuOf(side.environment(), event.observed().device());
  return manifest;
}

// Empty for a difference that does not steer cuBLAS.
std::string_view ReasonFor(const pb::Difference& difference) {
  const std::string_view name = difference.name();
  if (Contains(name, "workspace") || Contains(name, "WORKSPACE")) return "workspace";
  if (difference.area() == "environment") {
    if (IsOneOf(name, "GPU", "SMs in use")) return "gpu";
    if (name == "cuBLAS" || name.ends_with(" build")) return "library";
    return SteersCublas(name) ? "mode" : "";
  }
  if (IsOneOf(name, "m", "n", "k", "batch", "transa", "transb") || name.starts_with("group") ||
      name.ends_with(".stride") || name.ends_with(".order"))
    return "shape";
  return name.ends_with(".offset") || name.ends_with(".ld") ? "alignment" : "mode";
}

void AddReasons(pb::Report& report) {
  std::vector<std::string_view> reasons;
  for (const pb::Difference& difference : report.differences()) {
    // A leading dimension follows the shape.
    const bool is_explained =
        difference.name().ends_with(".ld") && std::ranges::count(reasons, "shape") > 0;
    const std::string_view reason = is_explained ? "" : ReasonFor(difference);
    if (!reason.empty() && std::ranges::count(reasons, reason) == 0) reasons.push_back(reason);
  }
  for (const std::string_view reason : reasons)
    report.mutable_traces()->add_reasons(std::string(reason));
}

// One line for both sides where they have the same text.
Facts FactsOfSides(const pb::ProcessComparison& process,
                   const std::function<std::string(const pb::TraceSide&)>& text_of) {
  const std::string first = text_of(process.sides(0));
  const std::string second = text_of(process.sides(1));
  if (first == second) return {{"", first}};
  return {{kSideNames[0], first}, {kSideNames[1], second}};
}

std::string GemmText(const pb::GemmInTrace& gemm) {
  return Format("{}: {}{}", NumberOfGemm(gemm), CallText(gemm.call()),
                AtPlace(gemm.observed().place()));
}

std::string TimeText(const pb::TraceSide& side) {
  using google::protobuf::util::TimeUtil;
  const int64_t seconds = std::clamp<int64_t>(side.began_microseconds() / 1'000'000, 0, UINT32_MAX);
  return TimeUtil::ToString(TimeUtil::SecondsToTimestamp(seconds));
}

std::string KernelsText(const pb::TraceSide& side) {
  std::vector<std::string> kernels;
  for (const pb::KernelInTrace& kernel : side.differing().kernels()) {
    std::vector<std::string> blocks;
    for (const uint32_t count : kernel.blocks()) blocks.push_back(std::to_string(count));
    kernels.push_back(Format("{} ({} blocks)", ShortKernelName(kernel.name()), Join(blocks, "x")));
  }
  return kernels.empty() ? "not seen" : Join(kernels, ", then ");
}

void AddDifferingGemm(const pb::Report& report, std::vector<Section>& sections) {
  const pb::ProcessComparison& process = report.traces().processes(0);
  sections.push_back({"Differs", "", FactsOfSides(process, [](const pb::TraceSide& x) {
                        return Format("{}: {}", NumberOfGemm(x.differing()),
                                      CallText(x.differing().call()));
                      })});
  if (const std::optional<Section> line =
          LineSection(process.sides(0).differing().observed().place()))
    sections.push_back(*line);
  if (process.sides(0).has_last_equal()) {
    sections.push_back({"Last equal", "", FactsOfSides(process, [](const pb::TraceSide& x) {
                          return GemmText(x.last_equal());
                        })});
  }
  if (process.divergence() != pb::DIVERGENCE_INPUTS) {
    sections.push_back({"Algorithm", "", FactsOfSides(process, [](const pb::TraceSide& x) {
                          const pb::GemmInTrace& gemm = x.differing();
                          return gemm.has_algorithm() ? AlgorithmText(gemm.algorithm())
                                                      : "not seen";
                        })});
    sections.push_back({"Kernels", "", FactsOfSides(process, KernelsText)});
  }
  for (const auto& [area, title] : {std::pair{"call", "Call"}, {"environment", "Environment"}}) {
    if (Section section = DifferencesIn(area, title, report); !section.facts.empty())
      sections.push_back(std::move(section));
  }
}

Section OperandsSection(const pb::ProcessComparison& process) {
  if (process.sides(0).match().empty() || process.sides(1).match().empty()) {
    return {"Operands",
            "This GEMM ran in a CUDA graph, from which no operands can be stored. Trace both runs "
            "again with graphs turned off."};
  }
  Section section{
      "Operands",
      "To see the size of the difference, store them in each run, and `diff` the two bundles:"};
  for (const int side : {0, 1}) {
    section.facts.emplace_back(
        "$",
        Format("gemmrepro record --operands --match {} -o {} -- {} COMMAND",
               process.sides(side).match(), kSideNames.at(side), side == 0 ? "FIRST" : "SECOND"));
  }
  return section;
}

// What one pair of traces leaves open.
void AddGapsOf(const pb::ProcessComparison& process, Facts& facts) {
  const std::string prefix =
      process.sides(0).has_rank() ? Format("rank {}: ", process.sides(0).rank()) : "";
  if (process.reordered() > 0)
    facts.emplace_back("", Format("{}the runs made their calls in another order, {}", prefix,
                                  Count(process.reordered(), "time")));
  for (const int i : {0, 1}) {
    const pb::TraceSide& side = process.sides(i);
    if (side.extra() > 0) {
      facts.emplace_back("", Format("{}only the {} run has {}, from {}", prefix, kSideNames.at(i),
                                    Count(side.extra(), "call"), GemmText(side.first_extra())));
    }
    if (side.is_filtered())
      facts.emplace_back("", Format("{} has only the GEMMs that --match chose", side.file()));
    if (side.gemms_missing() > 0)
      facts.emplace_back("",
                         Format("{} lacks {}", side.file(), Count(side.gemms_missing(), "GEMM")));
    if (const std::string end = TraceEndText(side);
        !end.empty() && !NamesAGemm(process.divergence()))
      facts.emplace_back("", end);
  }
}

Section GapsSection(const pb::TraceComparison& traces) {
  constexpr size_t kMostLines = 12;
  Section section{"Left open"};
  Facts& facts = section.facts;
  for (const pb::ProcessComparison& process : traces.processes()) {
    if (&process == &traces.processes(0) || !NamesAGemm(traces.divergence()))
      AddGapsOf(process, facts);
  }
  for (const std::string& line : traces.left_out()) facts.emplace_back("", line);
  if (facts.size() > kMostLines) {
    facts.resize(kMostLines);
    facts.emplace_back("", "--json lists the rest");
  }
  return section;
}

Section OtherProcessesSection(const pb::TraceComparison& traces) {
  Section section{"Others"};
  int64_t unlisted = 0;
  for (int i = 1; i < traces.processes_size(); ++i) {
    const pb::TraceSide& side = traces.processes(i).sides(0);
    if (!side.has_differing()) continue;
    if (std::ssize(section.facts) == kMostOtherProcesses) {
      ++unlisted;
      continue;
    }
    section.facts.emplace_back(
        side.has_rank() ? Format("rank {}", side.rank()) : "",
        Format("{} from {}", DivergenceName(traces.processes(i).divergence()),
               GemmText(side.differing())));
  }
  if (unlisted > 0) section.facts.emplace_back("", Format("and {} more", Digits(unlisted)));
  return section;
}

}  // namespace

pb::Report TraceReport(pb::TraceComparison traces) {
  pb::Report report;
  report.set_command("diff");
  *report.mutable_traces() = std::move(traces);
  if (!NamesAGemm(report.traces().divergence())) return report;
  const pb::ProcessComparison& process = report.traces().processes(0);
  *report.mutable_call() = process.sides(0).differing().call();
  for (pb::Difference& x :
       DifferencesOfCallsAndMachines(AsManifest(process.sides(0)), AsManifest(process.sides(1))))
    *report.add_differences() = std::move(x);
  if (IsOneOf(process.divergence(), pb::DIVERGENCE_ALGORITHM, pb::DIVERGENCE_SAME_KERNEL,
              pb::DIVERGENCE_KERNEL_UNKNOWN))
    AddReasons(report);
  return report;
}

Document TraceDocument(const pb::Report& report) {
  const pb::TraceComparison& traces = report.traces();
  Document document{
      .headline = TraceHeadline(report),
      .mood = traces.divergence() == pb::DIVERGENCE_NONE ? Mood::kGood : Mood::kNeutral};
  std::vector<Section>& sections = document.sections;
  const bool names_a_gemm = NamesAGemm(traces.divergence());
  if (names_a_gemm) AddDifferingGemm(report, sections);
  if (const std::string counts = TraceCountsText(traces); !counts.empty())
    sections.push_back({names_a_gemm ? "Before it" : "Compared", counts});
  for (Section section : {GapsSection(traces), OtherProcessesSection(traces)}) {
    if (!section.facts.empty()) sections.push_back(std::move(section));
  }
  // A folder keeps its traces through a later run that makes none.
  if (!traces.processes().empty()) {
    sections.push_back({"Traced", "", FactsOfSides(traces.processes(0), TimeText)});
  }
  for (const std::string& note : traces.notes()) sections.push_back({"Note", note});
  if (names_a_gemm) sections.push_back(OperandsSection(traces.processes(0)));
  return document;
}

}  // namespace gemmrepro
