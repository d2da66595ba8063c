#include "replay/report/trace_words.h"

#include <algorithm>

#include "replay/compare/first_difference.h"
#include "replay/report/timeline_phrases.h"

namespace gemmrepro {
namespace {

// "the workspace (CUBLAS_WORKSPACE_CONFIG) and the alignment".
std::string ReasonsText(const pb::Report& report) {
  std::vector<std::string> reasons;
  for (const std::string& reason : report.traces().reasons())
    reasons.push_back("the " + (reason == "gpu" ? "GPU" : reason));
  std::vector<std::string> variables;
  for (const pb::Difference& x : report.differences()) {
    if (x.area() == "environment" && SteersCublas(x.name())) variables.push_back(x.name());
  }
  return Enumerate(reasons) + (variables.empty()
                                   ? ""
                                   : Format(" ({} {} not the same)", Enumerate(variables),
                                            variables.size() > 1 ? "are" : "is"));
}

std::string InputsText(const pb::ProcessComparison& process) {
  std::vector<std::string> names;
  for (const std::string& input : process.differing_inputs()) {
    if (input == "first_row") return "The inputs of its first row already differed.";
    names.emplace_back(input == "a" ? "A" : input == "b" ? "B" : "C, the bias or a scale");
  }
  return Format("Its inputs already differed: {}.", Enumerate(names));
}

std::string WhereToLookText(const pb::ProcessComparison& process) {
  const pb::TraceSide& side = process.sides(0);
  const char* unless = HasGaps(process) ? ", unless it lies in what the traces leave open" : "";
  if (!side.has_last_equal())
    return Format("The cause lies before it, as in a seed, the data or the weights{}.", unless);
  return Format(
      "The cause lies between this GEMM and the last equal one{}, or where that input was first "
      "made, as a weight is{}.",
      AtPlace(side.last_equal().observed().place()), unless);
}

std::string MeaningText(const pb::Report& report) {
  const pb::ProcessComparison& process = report.traces().processes(0);
  const std::string reasons = ReasonsText(report);
  const std::string inputs =
      Format("{} the same inputs{}", process.by_first_row() ? "Its first row had" : "It had",
             process.lacks_an_input() ? ", as far as they could be read" : "");
  const std::string changed = reasons.empty() ? "" : Format(" The runs differ in {}.", reasons);
  switch (process.divergence()) {
    case pb::DIVERGENCE_INPUTS:
      return Format("{} {}", InputsText(process), WhereToLookText(process));
    case pb::DIVERGENCE_ALGORITHM:
      if (!reasons.empty()) return Format("{}, and another algorithm ran.{}", inputs, changed);
      return Format(
          "{}, and another algorithm ran. Nothing that was recorded says why: autotuning, "
          "the program's own choice or --guard can do that.",
          inputs);
    case pb::DIVERGENCE_SAME_KERNEL:
      return Format("{}, and the same kernel gave other bits.{}", inputs,
                    !changed.empty()
                        ? changed
                        : " Atomic sums, a race on its memory or a failing GPU can do "
                          "that; `replay --repeat 100` of its bundle tests the first.");
    case pb::DIVERGENCE_KERNEL_UNKNOWN:
      return Format(
          "{}, and gave other bits. The traces do not show whether the same algorithm ran.{}",
          inputs, changed);
    case pb::DIVERGENCE_CALL:
      return "The two calls do not compute the same thing: their types, layouts, scalars or "
             "epilogues differ.";
    default:
      return Format(
          "Its sizes differ, and the runs have no first row in common, so no bits can be compared. "
          "{}",
          process.not_compared_with_other_algorithm() > 0
              ? "It is the first that ran another algorithm, which may change them."
              : "No GEMM up to there was seen to run another algorithm.");
  }
}

pb::ProcessComparison SumOfCounts(const pb::TraceComparison& traces) {
  if (NamesAGemm(traces.divergence())) return traces.processes(0);
  pb::ProcessComparison sum;
  for (const pb::ProcessComparison& x : traces.processes()) {
    sum.set_equal(sum.equal() + x.equal());
    sum.set_equal_in_first_row(sum.equal_in_first_row() + x.equal_in_first_row());
    sum.set_not_compared(sum.not_compared() + x.not_compared());
    sum.set_equal_by_other_algorithm(sum.equal_by_other_algorithm() + x.equal_by_other_algorithm());
    sum.set_not_compared_with_other_algorithm(sum.not_compared_with_other_algorithm() +
                                              x.not_compared_with_other_algorithm());
  }
  return sum;
}

}  // namespace

std::string NumberOfGemm(const pb::GemmInTrace& gemm) {
  return Format("GEMM {}{}", Digits(gemm.observed().sequence()),
                gemm.call().in_graph_capture() ? ", in a graph" : "");
}

std::string TraceHeadline(const pb::Report& report) {
  const pb::TraceComparison& traces = report.traces();
  switch (traces.divergence()) {
    case pb::DIVERGENCE_NOTHING_COMPARED:
      return "No GEMM of one run could be compared with one of the other.";
    case pb::DIVERGENCE_NONE:
      return "The runs are equal: each traced GEMM has the same inputs and the same output in "
             "both. "
             "Other kernels are not traced.";
    case pb::DIVERGENCE_NONE_SEEN:
      return "No difference was seen in what could be compared, and that is not all.";
    default:
      break;
  }
  const pb::TraceSide& side = traces.processes(0).sides(0);
  return Format("The runs first differ in {}{}{}. {}", NumberOfGemm(side.differing()),
                side.has_rank() ? Format(" of rank {}", side.rank()) : "",
                AtPlace(side.differing().observed().place()), MeaningText(report));
}

std::string TraceCountsText(const pb::TraceComparison& traces) {
  const pb::ProcessComparison sum = SumOfCounts(traces);
  std::vector<std::string> parts;
  if (sum.equal() > 0) parts.push_back(Format("{} equal", Count(sum.equal(), "GEMM")));
  if (sum.equal_in_first_row() > 0) {
    parts.push_back(Format("{} of other sizes, equal in the first row",
                           Count(sum.equal_in_first_row(), "GEMM")));
  }
  if (sum.equal_by_other_algorithm() > 0)
    parts.push_back(
        Format("{} of those by another algorithm", Digits(sum.equal_by_other_algorithm())));
  if (sum.not_compared() > 0) {
    parts.push_back(Format("{} whose bits could not be compared, {} of them with another algorithm",
                           Count(sum.not_compared(), "GEMM"),
                           Digits(sum.not_compared_with_other_algorithm())));
  }
  return Join(parts, "; ");
}

std::string TraceEndText(const pb::TraceSide& side) {
  const std::string after = Count(side.gemms(), "GEMM");
  switch (side.end()) {
    case pb::END_CUT_SHORT:
      return Format(
          "{} ends early, after {}: its process was killed or still runs, or the file is cut",
          side.file(), after);
    case pb::END_DAMAGED:
      return Format("{} is damaged near byte {}, and was read up to there: {}", side.file(),
                    Digits(side.bytes()), after);
    case pb::END_TOO_MANY_DEFINITIONS:
      return Format("{} has more than {} distinct calls, and was read up to there: {}", side.file(),
                    Digits(TraceReader::kMostDefinitions), after);
    default:
      return "";
  }
}

std::string DivergenceName(pb::Divergence divergence) {
  switch (divergence) {
    case pb::DIVERGENCE_INPUTS:
      return "other inputs";
    case pb::DIVERGENCE_ALGORITHM:
      return "another algorithm";
    case pb::DIVERGENCE_CALL:
      return "another call";
    case pb::DIVERGENCE_SIZE:
      return "other sizes";
    default:
      return "other bits";
  }
}

}  // namespace gemmrepro
