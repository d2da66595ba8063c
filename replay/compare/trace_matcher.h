// Lines two traces up: it says which GEMM of one stands for which of the other.
//
// Threads and streams change the order of calls, and one run may make calls that the other does
// not. So a place in the order proves little, and the matcher goes by the best evidence that there
// is:
//
//   1. Twins compute the same thing from the same inputs. They are paired wherever they lie.
//   2. A GEMM with no twin has a partner if the other trace has one like it that has no twin
//   either:
//      from the same line, and at about the same point in its thread. Where two could claim one
//      partner, the one that fits better gets it.
//   3. Any other GEMM is extra.
//
// It looks only at the first unpaired GEMM of each trace, so the pairs come in the order of the
// runs.
#pragma once

#include <vector>

#include "replay/compare/trace_window.h"
#include "replay/compare/windows.h"

namespace gemmrepro {

class TraceMatcher {
 public:
  // An extra GEMM is alone in it.
  using Pair = Both<std::optional<TracedGemm>>;

  TraceMatcher(TraceReader& first, TraceReader& second)
      : windows_{TraceWindow(first), TraceWindow(second)} {}

  // Nothing once both traces have ended.
  std::optional<Pair> Next();

 private:
  using Index = TraceWindow::Index;

  // Where a GEMM lies in its thread.
  struct Depth {
    int twinned = 0;   // Those with twins before it, less those that are paired already.
    int twinless = 0;  // Those directly before it.
  };

  struct Candidate {
    Index index = 0;
    Depth depth;
    int cost = 0;
  };

  Pair TakePair(int side, Index own, Index other);
  Pair TakeExtra(int side);
  Pair TakeWithoutTwin(Both<bool> lacks_twin);
  bool HeadsAreOneCallAtTwoSizes() const;
  // Whether the other trace has made no call from its line or, while sizes agree, of its size.
  bool IsForeign(int side, Index index) const;
  // Nothing where the two cannot stand for each other.
  std::optional<int> UnlikenessOf(int side, Index own, Index other) const;
  // The GEMM of that side which could best stand for `wanted` of the other, which lies at `depth`.
  std::optional<Candidate> BestFor(int side, Index wanted, Depth depth);
  std::optional<Candidate> PartnerOfHead(int side);

  Both<TraceWindow> windows_;
  // For each thread of a trace, the other's thread with which it last had a pair, plus one.
  Both<std::vector<uint32_t>> paired_threads_;
  bool sizes_agreed_ = false;  // These two are of the last pair.
  bool sizes_differed_ = false;
  // How many more GEMMs the searches for partners may look at, before they must all be short.
  int64_t steps_left_ = 20'000'000;
};

}  // namespace gemmrepro
