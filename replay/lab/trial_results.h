#pragma once

#include <optional>
#include <vector>

#include "proto/read/queries.h"
#include "replay/protocol/protocol.pb.h"

namespace gemmrepro {

struct RepeatCounts {
  int runs = 0;
  int failures = 0;
  int distinct_outputs = 0;  // How many different bit patterns the output had.
};

// A way in which a right call was seen to lose precision.
struct PrecisionLoss {
  enum class Cause : uint8_t {
    kTf32,
    kTf32ByVariable,
    kNarrowInputs,
    kNarrowAccumulator,
    kFastAccumulation,
    kNarrowReduction,
  };

  Cause cause;
  pb::Outcome without;
  double slowdown = 0;  // 0 where it could not be timed.
};

inline double ShareNotNearest(const pb::Outcome& outcome) {
  const pb::Judgement& x = outcome.judgement();
  return x.elements() > 0 ? static_cast<double>(x.rounded()) / static_cast<double>(x.elements())
                          : 0;
}

struct Precision {
  bool on_stored_data = false;
  pb::Outcome as_recorded;
  std::vector<PrecisionLoss> losses;
  bool reduction_is_own = false;  // The program, and not the heuristic, chose a narrow one.
};

// What a command has learned of a bundle by running it. Search writes it; diagnosis and the report
// only read it. It is empty for a command that runs nothing.
struct TrialResults {
  std::optional<pb::Hello> machine;
  // The event that the results are about, where that is not simply the bundle's subject.
  std::optional<int> event;
  std::optional<pb::Outcome> outcome;
  // One for each call that was run, where the bundle has several.
  std::vector<pb::Outcome> outcomes;
  std::optional<RepeatCounts> repeats;
  // Of a bundle that ended badly, where no call does so here: the fewest runs that any call had.
  int clean_runs_of_each = 0;
  std::optional<pb::Steadiness> steadiness;
  std::optional<pb::Findings> findings;  // Of a bisection.
  std::optional<Precision> precision;
  // Where the call passes here, though the output that the bundle holds is wrong.
  std::optional<pb::Outcome> wrong_stored_output;

  int EventIn(const pb::Manifest& manifest) const {
    return event.value_or(static_cast<int>(manifest.subject()));
  }
  // A lab was asked, and has no GPU or no cuBLAS.
  bool lacks_gpu() const { return machine && !machine->no_gpu().empty(); }
  // The outcome is that of the calls together, and not of one by itself.
  bool is_of_sequence() const { return OutcomeOrNotRun().has_event_in_sequence(); }
  const pb::Outcome& OutcomeOrNotRun() const {
    return outcome ? *outcome : pb::Outcome::default_instance();
  }
};

}  // namespace gemmrepro
