#include "capture/bundling/check_coverage.h"

#include <algorithm>

#include "core/base/text.h"

namespace gemmrepro {
namespace {

// The program may have turned a check on itself, so the counts are asked too.
struct ChecksInUse {
  bool verify, tests, nan;

  ChecksInUse(const Account& account, const Options& options)
      : verify(options.verify || account[Counter::kVerified] > 0),
        tests(options.tests_new_calls() || account[Counter::kCoveredByTest] > 0),
        nan(options.nan || account[Counter::kScanned] > 0) {}
};

std::string WhyUntested(const Account& account, const Options& options) {
  std::vector<std::string> reasons;
  if (const int64_t count = account[Counter::kNoRoomToTest]; count > 0)
    reasons.push_back(Format("{} lacked GPU memory (--check-memory)", Digits(count)));
  if (const int64_t count = account[Counter::kUntestable]; count > 0)
    reasons.push_back(Format("{} cannot be judged or got refused", Count(count, "distinct call")));
  if (const int64_t count = account[Counter::kNotTestedSinceItFaults]; count > 0)
    reasons.push_back(
        Format("{} would fault or hang by a known bug or a rule", Count(count, "distinct call")));
  if (!options.match.empty()) reasons.emplace_back("some do not fit --match");
  return reasons.empty()
             ? "they had no live context or a misused handle, or came while the tests were off"
             : Enumerate(reasons);
}

}  // namespace

std::vector<Unchecked> UncheckedIn(const Account& account, const Options& options) {
  using enum Counter;
  const ChecksInUse in_use(account, options);
  std::vector<Unchecked> list;
  const auto add = [&](const char* kind, int64_t count, std::string_view before,
                       std::string_view after) {
    if (count > 0)
      list.push_back({kind, count, Format("{}{}{}", before, Count(count, "GEMM"), after)});
  };
  const int64_t gemms = account[kGemms];
  if (in_use.tests) {
    add("not_tested", gemms - account[kCoveredByTest], "no test with exact data stands for ",
        ": " + WhyUntested(account, options));
  }
  add("not_steered", account[kReplacementRefused], "cuBLAS refused the replacement of ",
      ", which ran unguarded");
  add("not_judged", account[kUnjudged], "--verify could not judge the results of ", "");
  add("no_memory", account[kNoRoomToCheck], "--verify lacked the GPU memory to check ",
      " (--check-memory)");
  add("in_graph", account[kGemmsInGraphs], "",
      " went into CUDA graphs, where the program's own results are not checked");
  const int64_t rest = gemms - account[kVerified] - account[kUnjudged] - account[kNoRoomToCheck] -
                       account[kGemmsInGraphs];
  add("not_verified", rest, "the results of ",
      !in_use.verify ? " were not checked: --verify was off"
                     : Format(" were not checked: they {}lay beyond --verify-budget, or failed",
                              options.match.empty() ? "" : "do not fit --match, "));
  add("not_repeatable", account[kUnrepeatable], "the second runs of ",
      " prove nothing, since their bits vary anyway");
  if (account[kOpenWithoutBundle] > 0) {
    list.push_back({"nan_at_death", account[kOpenWithoutBundle],
                    "NaN or Inf had begun again when a process died, too late for a bundle"});
  }
  if (in_use.nan) {
    add("not_scanned", gemms - account[kScanned], "--nan did not scan ",
        ", such as those that have integer output, cannot be judged, or failed");
  }
  if (options.trace || account[kTraced] > 0) {
    add("not_traced", gemms - account[kTraced], "the trace lacks ",
        account[kTracesStopped] > 0
            ? ": it reached --max-bytes, or its file could not be written"
            : Format(": they {}failed, or the GPU had no memory for the fingerprints",
                     options.match.empty() ? "" : "do not fit --match, "));
  }
  return list;
}

std::vector<std::string> CoverageLines(const Account& account, const Options& options) {
  using enum Counter;
  const ChecksInUse in_use(account, options);
  const bool traces = options.trace || account[kTraced] > 0;
  if (account[kGemms] == 0 || !(in_use.tests || in_use.verify || in_use.nan || traces)) return {};
  std::vector<std::string> lines;
  if (in_use.tests) {
    lines.push_back(
        Format("tested {} with exact data, and found {} among the passes in the cache; they stand "
               "for {} of {}",
               Count(account[kTested], "distinct call"), Digits(account[kPassedBefore]),
               Digits(account[kCoveredByTest]), Count(account[kGemms], "GEMM")));
  }
  if (options.guards() || account[kSteered] + account[kNotCured] > 0) {
    const std::string left =
        account[kNotCured] > 0 ? Format(", and found none for {}", Digits(account[kNotCured])) : "";
    lines.push_back(Format("--guard gave {} another algorithm{}",
                           Count(account[kSteered], "distinct call"), left));
  }
  if (account[kNotHeld] > 0) {
    lines.push_back(Format("{} could not have the algorithm that a rule holds",
                           Count(account[kNotHeld], "distinct call")));
  }
  if (in_use.verify) {
    lines.push_back(
        Format("--verify checked {} on the program's own data, and ran {} of them twice",
               Count(account[kVerified], "call"), Digits(account[kRerun])));
  }
  if (account[kWithNarrowedInputs] > 0) {
    lines.push_back(Format(
        "{} let cuBLAS round f32 inputs to TF32, which keeps about 3 digits. That counts as right; "
        "`record --all`, then `replay`, gives the error and the switch",
        Count(account[kWithNarrowedInputs], "distinct call")));
  }
  if (traces) {
    lines.push_back(Format("--trace has {}; compare two runs with: gemmrepro diff {} OTHER_FOLDER",
                           Count(account[kTraced], "call"), PathWord(options.out)));
  }
  if (in_use.nan) lines.push_back(Format("--nan scanned {}", Count(account[kScanned], "GEMM")));
  if (account[kRecoveredWithoutBundle] > 0) {
    lines.push_back(Format("NaN or Inf came and went {} more, with no bundle",
                           Count(account[kRecoveredWithoutBundle], "time")));
  }
  for (Unchecked& unchecked : UncheckedIn(account, options)) {
    const bool is_of_verify = IsOneOf(std::string_view(unchecked.kind), "in_graph", "not_verified");
    if (!is_of_verify || in_use.tests || in_use.verify)
      lines.push_back(std::move(unchecked.reason));
  }
  if (in_use.verify) {
    lines.emplace_back(
        "inputs are taken as they were found: one that was overwritten before its GEMM began goes "
        "unseen");
  }
  return lines;
}

}  // namespace gemmrepro
