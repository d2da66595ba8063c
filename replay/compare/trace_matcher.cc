#include "replay/compare/trace_matcher.h"

#include <unordered_map>

namespace gemmrepro {
namespace {

// A partner lies at most this many twinned GEMMs of its thread out of order.
constexpr int kMostTwinsCrossed = 32;
constexpr int kStepsOfShortSearch = 64;
// What makes a partner less likely. A twinless GEMM in between costs 1.
constexpr int kCostOfCrossingTwin = 4;
constexpr int kCostOfOtherThread = 100;
constexpr int kCostOfOtherSize = 3;
constexpr int kCostOfOtherLine = 1;
constexpr int kCostOfHavingTwin = 1;
// Two calls that each only one trace has are taken for one whose line or size has changed, if
// little lies between.
constexpr int kMostCostOfForeign = 4;

constexpr int OtherSide(int side) { return 1 - side; }

}  // namespace

TraceMatcher::Pair TraceMatcher::TakePair(int side, Index own, Index other) {
  Pair pair;
  pair[side] = windows_[side][own].gemm;
  pair[OtherSide(side)] = windows_[OtherSide(side)][other].gemm;
  sizes_agreed_ = windows_[side].CallAt(own).size == windows_[OtherSide(side)].CallAt(other).size;
  sizes_differed_ = !sizes_agreed_;
  for (const int each : {0, 1}) paired_threads_[each].resize(windows_[each].trace().threads());
  const uint32_t thread = windows_[side][own].thread;
  const uint32_t other_thread = windows_[OtherSide(side)][other].thread;
  paired_threads_[side][thread] = other_thread + 1;
  paired_threads_[OtherSide(side)][other_thread] = thread + 1;
  windows_[side].Take(own);
  windows_[OtherSide(side)].Take(other);
  return pair;
}

TraceMatcher::Pair TraceMatcher::TakeExtra(int side) {
  TraceWindow& window = windows_[side];
  Pair pair;
  pair[side] = window[window.head()].gemm;
  window.Take(window.head());
  return pair;
}

// Runs of two batch sizes have no twins, and this spares them the search for any.
bool TraceMatcher::HeadsAreOneCallAtTwoSizes() const {
  const auto& [first, second] = windows_;
  const CallDigest& call = first.CallAt(first.head());
  const CallDigest& other_call = second.CallAt(second.head());
  if (call.size == other_call.size) return false;
  const auto first_row_of = [](const TraceWindow& x) {
    return x[x.head()].gemm.prints.of[Fingerprints::kFirstRowInputs];
  };
  const bool shares_row = call.has_first_row && call.row == other_call.row &&
                          first_row_of(first) == first_row_of(second);
  const uint64_t line = first.PlaceAt(first.head()).exact;
  return line == second.PlaceAt(second.head()).exact &&
         (shares_row || (sizes_differed_ && line != 0));
}

bool TraceMatcher::IsForeign(int side, Index index) const {
  const TraceReader& other = windows_[OtherSide(side)].trace();
  return !other.HasPlace(windows_[side].PlaceAt(index).exact) ||
         (sizes_agreed_ && !other.HasSize(windows_[side].CallAt(index).size));
}

std::optional<int> TraceMatcher::UnlikenessOf(int side, Index own, Index other) const {
  const TraceWindow& theirs = windows_[OtherSide(side)];
  const PlaceDigest& place = windows_[side].PlaceAt(own);
  const PlaceDigest& other_place = theirs.PlaceAt(other);
  const bool has_same_size = windows_[side].CallAt(own).size == theirs.CallAt(other).size;
  const std::vector<uint32_t>& paired = paired_threads_[side];
  const bool is_in_other_thread =
      place.thread < paired.size() && !IsOneOf(paired[place.thread], 0U, other_place.thread + 1);
  const int of_thread = is_in_other_thread ? kCostOfOtherThread : 0;
  if (place.exact == other_place.exact) return of_thread + (has_same_size ? 0 : kCostOfOtherSize);
  const bool is_same_function = place.without_lines == other_place.without_lines ||
                                place.exact == 0 || other_place.exact == 0;
  const bool may_have_moved = is_same_function && has_same_size && IsForeign(side, own) &&
                              IsForeign(OtherSide(side), other);
  return may_have_moved ? std::optional(of_thread + kCostOfOtherLine) : std::nullopt;
}

std::optional<TraceMatcher::Candidate> TraceMatcher::BestFor(int side, Index wanted, Depth depth) {
  TraceWindow& own = windows_[side];
  TraceWindow& theirs = windows_[OtherSide(side)];
  const bool counts_foreign = IsForeign(OtherSide(side), wanted);
  std::optional<Candidate> best;
  const auto consider = [&](Index index, Depth here, bool has_twin) {
    const int crossed = std::abs(here.twinned - depth.twinned);
    const std::optional<int> unlike = UnlikenessOf(side, index, wanted);
    if (!unlike || crossed > kMostTwinsCrossed) return;
    const int cost = kCostOfCrossingTwin * crossed + std::abs(here.twinless - depth.twinless) +
                     *unlike + (has_twin ? kCostOfHavingTwin : 0);
    const bool is_plausible = !counts_foreign || cost <= kMostCostOfForeign;
    if (is_plausible && (!best || cost < best->cost)) best = {index, here, cost};
  };
  const auto is_too_deep = [&](Depth here) {
    const int crossed = here.twinned - depth.twinned;
    const int at_least =
        crossed < 0 ? 0
                    : kCostOfCrossingTwin * crossed + std::max(here.twinless - depth.twinless, 0);
    return crossed > kMostTwinsCrossed || (best && at_least >= best->cost) ||
           (counts_foreign && at_least > kMostCostOfForeign);
  };
  // A GEMM near the window's end may have its twin beyond the other's.
  const Index limit =
      own.head() + (steps_left_ > 0 ? TraceWindow::kMostGemms / 2 : kStepsOfShortSearch);
  std::unordered_map<uint32_t, std::optional<Depth>> depths;  // Nothing for a thread that is done.
  size_t threads_done = 0;
  for (Index index = own.head();
       index < std::min(own.end(), limit) && threads_done < own.trace().threads(); ++index) {
    --steps_left_;
    const TraceWindow::Item item = own[index];
    auto& here = depths.try_emplace(item.thread, Depth{-own.TakenAhead(item.thread)}).first->second;
    if (!here) continue;
    const bool has_twin = item.is_taken || theirs.Find(item.key);
    if (!has_twin && !counts_foreign && IsForeign(side, index)) continue;
    // In a loop over the same data, its twin may be that of a later round.
    if (!has_twin ||
        (!item.is_taken && here->twinned == depth.twinned && own.Find(item.key, index)))
      consider(index, *here, has_twin);
    here = has_twin ? Depth{here->twinned + 1} : Depth{here->twinned, here->twinless + 1};
    if (best && best->cost == 0) break;
    if (!is_too_deep(*here)) continue;
    here.reset();
    ++threads_done;
  }
  return best;
}

std::optional<TraceMatcher::Candidate> TraceMatcher::PartnerOfHead(int side) {
  const Index head = windows_[side].head();
  const Depth depth{-windows_[side].TakenAhead(windows_[side][head].thread)};
  const std::optional<Candidate> partner = BestFor(OtherSide(side), head, depth);
  if (!partner) return std::nullopt;
  const std::optional<Candidate> rival = BestFor(side, partner->index, partner->depth);
  return rival && rival->index != head && rival->cost < partner->cost ? std::nullopt : partner;
}

TraceMatcher::Pair TraceMatcher::TakeWithoutTwin(Both<bool> lacks_twin) {
  const Both<bool> is_foreign = {IsForeign(0, windows_[0].head()),
                                 IsForeign(1, windows_[1].head())};
  for (const int side : {0, 1}) {
    if (lacks_twin[side] && is_foreign[side] && !is_foreign[OtherSide(side)])
      return TakeExtra(side);
  }
  Both<std::optional<Candidate>> partners;
  for (const int side : {0, 1}) {
    if (lacks_twin[side]) partners[side] = PartnerOfHead(side);
  }
  // Of two that have none, the one that is behind goes, so that the traces stay in step.
  const int behind = windows_[1].head() < windows_[0].head() ? 1 : 0;
  for (const int side : {behind, OtherSide(behind)}) {
    if (lacks_twin[side] && !partners[side]) return TakeExtra(side);
  }
  const int side = !partners[0] || (partners[1] && partners[1]->cost < partners[0]->cost) ? 1 : 0;
  return TakePair(side, windows_[side].head(), partners[side].value().index);
}

std::optional<TraceMatcher::Pair> TraceMatcher::Next() {
  auto& [first, second] = windows_;
  const Both<bool> has_more = {first.HasMore(), second.HasMore()};
  if (!has_more[0] && !has_more[1]) return std::nullopt;
  if (has_more[0] != has_more[1]) return TakeExtra(has_more[0] ? 0 : 1);
  const Both<uint64_t> keys = {first[first.head()].key, second[second.head()].key};
  if (keys[0] == keys[1] || HeadsAreOneCallAtTwoSizes())
    return TakePair(0, first.head(), second.head());
  Both<std::optional<Index>> twins = {second.FindNear(keys[0]), first.FindNear(keys[1])};
  if (!twins[0]) twins[0] = second.Find(keys[0]);
  if (!twins[1]) twins[1] = first.Find(keys[1]);
  if (!twins[0] || !twins[1]) return TakeWithoutTwin({!twins[0], !twins[1]});
  const int nearer = *twins[1] - first.head() < *twins[0] - second.head() ? 1 : 0;
  return TakePair(nearer, windows_[nearer].head(), twins[nearer].value());
}

}  // namespace gemmrepro
