// A trial is one run of a Case, with its result judged.
#pragma once

#include <optional>
#include <type_traits>

#include "core/case/case.h"

namespace gemmrepro {

// How much of a product generated data puts to the test. See docs/oracle.md.
enum class Coverage : uint8_t {
  kEveryIndex,    // Each index of k takes part in some row. This is quick, and serves a search.
  kEveryProduct,  // Each takes part in every element, as far as 256 passes allow.
  kFractions,     // One pass that is not exact, whose rounding shows the order of summation.
  kQuick,         // As kEveryIndex, with data whose answer needs no reference product.
};

// A mask of reductions that leaves the heuristic free.
inline constexpr int kAnyReduction = InfoOf(Setting::reduction_mask).fallback;

// What to do when a pinned configuration needs more workspace than the call states.
enum class IfWorkspaceIsShort : uint8_t { kStateMore, kReject, kRunAnyway };

// The indices of k from `begin` up to, and not including, `end`.
struct TermRange {
  int64_t begin = 0;
  int64_t end = INT64_MAX;
  bool operator==(const TermRange&) const = default;
};

// How a Case is run. With neither `pinned` nor `heuristic_mask`, the algorithm is the call's own.
struct TrialOptions {
  Coverage coverage = Coverage::kEveryIndex;
  TermRange terms;  // Exact data has zeros in A outside it.
  bool timed = false;
  // Learns which algorithm cuBLAS chose, where the call names none.
  bool observe_algorithm = false;
  // Asks the heuristic for the algorithm, as frameworks do, under this mask of reductions.
  std::optional<int> heuristic_mask;
  // Runs this configuration.
  std::optional<Config> pinned;
  // Runs nothing. An algorithm that cuBLASLt would take for the call gives Result::kNotJudged.
  bool only_chooses = false;
  IfWorkspaceIsShort if_workspace_is_short = IfWorkspaceIsShort::kStateMore;
  // The operands that get mapped memory after them, so that reading past their end does not fault.
  PerRole<bool> slack_after{};
  // If not 0, the outcome has the size of the error. Where a reference product takes more
  // multiply-adds than this, that is of a lattice of the output.
  int64_t most_terms = 0;
  // If not 0, the call runs at this batch size, which is at most its own. It is then not judged,
  // and the outcome has a row's bits. See core/run/row_probe.h.
  int64_t batch_size = 0;

  bool operator==(const TrialOptions&) const = default;
};
static_assert(std::is_trivially_copyable_v<TrialOptions>);

struct Trial {
  Case subject;
  TrialOptions options;
};

}  // namespace gemmrepro
