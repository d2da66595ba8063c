#include "replay/report/diff_report.h"

#include <algorithm>

#include "proto/read/convert.h"
#include "replay/report/difference_words.h"
#include "replay/report/differences.h"
#include "replay/report/operand_words.h"

namespace gemmrepro {
namespace {

const char* BasisText(AlgorithmThatRan::Basis basis) {
  switch (basis) {
    using enum AlgorithmThatRan::Basis;
    case kNamedByCall:
      return "named by the call";
    case kChosenByGuard:
      return "chosen by the guard";
    case kSeenInReplay:
      return "seen in a replay here";
    case kDidNotRunCleanly:
      return "the call names none, and was not seen to run cleanly";
    case kMayBeSteered:
      return "the guard may have steered the call";
    case kTooLarge:
      return "the call names none, and is too large to replay in passing";
    case kNoGpu:
      return "cuBLAS chose it, and there is no GPU here to see its choice";
    case kOtherGpu:
      return "cuBLAS chose it, for another GPU than this one";
    case kOtherCublas:
      return "another version of cuBLAS chose it; name that one with --cublas";
    case kOtherVariables:
      return "cuBLAS chose it, under other variables than are set here";
    case kReplayDiffers:
      return "cuBLAS chose it, and a replay here does not repeat that choice";
    case kNotLogged:
      return "cuBLAS chose it, and its log of a replay does not name it";
  }
  return "";
}

bool KnowsBothAlgorithms(const pb::Report& report) {
  return std::ranges::all_of(report.compared(), &pb::ComparedBundle::has_algorithm);
}

// A line for each option in which the two algorithms that ran differ.
Facts ChangedKnobs(const pb::Report& report) {
  const Config first = ToAlgorithm(report.compared(0).algorithm()).config;
  const Config second = ToAlgorithm(report.compared(1).algorithm()).config;
  Facts facts;
  for (const auto& knob : kKnobs) {
    if (first[knob.key] == second[knob.key]) continue;
    facts.emplace_back(knob.label, ArrowText(NameOf(knob.vocabulary, first[knob.key]),
                                             NameOf(knob.vocabulary, second[knob.key])));
  }
  return facts;
}

Section AlgorithmsSection(const pb::Report& report) {
  const auto text = [](const pb::ComparedBundle& x) {
    return x.has_algorithm() ? Format("{} ({})", AlgorithmText(x.algorithm()), x.algorithm_basis())
                             : "not known: " + x.algorithm_basis();
  };
  const pb::ComparedBundle& first = report.compared(0);
  const pb::ComparedBundle& second = report.compared(1);
  if (text(first) == text(second)) return {"Algorithm", "", {{"both", text(first)}}};
  Section section{"Algorithm", "", {{"first", text(first)}, {"second", text(second)}}};
  // The options of two different algorithms have nothing to do with each other.
  if (KnowsBothAlgorithms(report) && first.algorithm().id() == second.algorithm().id())
    std::ranges::move(ChangedKnobs(report), std::back_inserter(section.facts));
  return section;
}

// What the bundles differ in, besides their numbers.
std::vector<std::string> DifferingAreas(const pb::Report& report) {
  const auto differs_in = [&](std::string_view area) {
    return std::ranges::count(report.differences(), area, &pb::Difference::area) > 0;
  };
  std::vector<std::string> areas;
  if (differs_in("outcome")) areas.emplace_back("outcome");
  if (differs_in("call")) areas.emplace_back("call");
  if (KnowsBothAlgorithms(report) && !ChangedKnobs(report).empty()) areas.emplace_back("algorithm");
  if (!KnowsBothAlgorithms(report) && differs_in("algorithm"))
    areas.emplace_back("the algorithm that they name");
  if (differs_in("environment")) areas.emplace_back("environment");
  return areas;
}

std::string DiffHeadline(const pb::Report& report) {
  std::vector<std::string> areas = DifferingAreas(report);
  const std::string of_results = OperandsHeadline(report.operands());
  if (of_results.empty() && AnyOperandDiffers(report.operands())) areas.emplace_back("operands");
  const std::string of_rest = areas.empty()
                                  ? Format("The bundles agree in call, {}environment and outcome.",
                                           KnowsBothAlgorithms(report) ? "algorithm, " : "")
                                  : Format("The bundles differ in {}.", Enumerate(areas));
  return of_results.empty() ? of_rest : of_results + " " + of_rest;
}

}  // namespace

pb::Report DiffReport(const Both<DiffSide>& sides, pb::OperandComparison operands) {
  pb::Report report;
  report.set_command("diff");
  for (const DiffSide& side : sides) {
    pb::ComparedBundle& compared = *report.add_compared();
    compared.set_file(Printable(side.bundle.name()));
    *compared.mutable_call() = side.bundle.subject().call();
    if (side.ran.algorithm) *compared.mutable_algorithm() = *side.ran.algorithm;
    compared.set_algorithm_basis(BasisText(side.ran.basis));
  }
  for (pb::Difference& x : BundleDifferences(sides[0].bundle, sides[1].bundle))
    *report.add_differences() = std::move(x);
  *report.mutable_operands() = std::move(operands);
  return report;
}

Document DiffDocument(const pb::Report& report) {
  const bool agree = DifferingAreas(report).empty() && !AnyOperandDiffers(report.operands());
  Document document{.headline = DiffHeadline(report), .mood = agree ? Mood::kGood : Mood::kNeutral};
  document.sections = {DifferencesIn("outcome", "Outcome", report),
                       DifferencesIn("call", "Call", report), AlgorithmsSection(report),
                       DifferencesIn("environment", "Environment", report)};
  std::erase_if(document.sections, [](const Section& x) { return x.facts.empty(); });
  std::ranges::move(OperandSections(report.operands()), std::back_inserter(document.sections));
  return document;
}

}  // namespace gemmrepro
