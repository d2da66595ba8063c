#include "replay/search/hunt/hunt_book.h"

#include <algorithm>

namespace gemmrepro {
namespace {

constexpr int64_t kFailuresBeforeSteering = 32;
// Where failures are rarer than this, the runs between them may still show something else.
constexpr int64_t kMostPassesForEachFailure = 8;

// A sweep is to list every failure, so it steers only where that would take too many workers.
bool IsWorthAvoiding(const pb::Kind& kind, const pb::Sign& sign, bool is_sweep) {
  const bool is_frequent = kind.failures() >= kFailuresBeforeSteering;
  if (!kind.is_isolated()) return false;
  if (sign.manner().result() == pb::RESULT_HANG) return true;
  if (IsFatal(sign.manner())) return !is_sweep || is_frequent;
  return !is_sweep && is_frequent && kind.passes() <= kMostPassesForEachFailure * kind.failures();
}

}  // namespace

void AddTally(const pb::HuntTally& more, pb::HuntTally& sum) {
  sum.set_calls(sum.calls() + more.calls());
  sum.set_excluded(sum.excluded() + more.excluded());
  sum.set_lost_workers(sum.lost_workers() + more.lost_workers());
  sum.set_seconds_surveying(sum.seconds_surveying() + more.seconds_surveying());
  sum.set_seconds_lost(sum.seconds_lost() + more.seconds_lost());
  for (const auto& [from, to] : {std::pair{&more.results(), sum.mutable_results()},
                                 {&more.entries(), sum.mutable_entries()},
                                 {&more.input_types(), sum.mutable_input_types()},
                                 {&more.epilogues(), sum.mutable_epilogues()},
                                 {&more.traits(), sum.mutable_traits()},
                                 {&more.algorithms(), sum.mutable_algorithms()},
                                 {&more.devices(), sum.mutable_devices()}}) {
    for (const auto& [key, count] : *from) (*to)[key] += count;
  }
}

HuntBook::HuntBook(pb::HuntState state, Keep keep, Watch watch)
    : state_(std::move(state)),
      is_sweep_(IsSweep(state_)),
      to_redo_(state_.unfinished_batches().rbegin(), state_.unfinished_batches().rend()),
      keep_(std::move(keep)),
      watch_(std::move(watch)) {}

pb::HuntState HuntBook::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

int64_t HuntBook::TakeBatch() {
  const std::lock_guard lock(mutex_);
  if (!to_redo_.empty()) {
    const int64_t number = to_redo_.back();
    to_redo_.pop_back();
    return number;
  }
  const int64_t number = state_.batches_taken() * state_.shards() + state_.shard();
  state_.set_batches_taken(state_.batches_taken() + 1);
  state_.add_unfinished_batches(number);
  return number;
}

void HuntBook::DropBatch(int64_t number) {
  const std::lock_guard lock(mutex_);
  auto& unfinished = *state_.mutable_unfinished_batches();
  unfinished.erase(std::remove(unfinished.begin(), unfinished.end(), number), unfinished.end());
}

void HuntBook::GiveBack(int64_t number, const pb::HuntTally& so_far) {
  const std::lock_guard lock(mutex_);
  AddTally(so_far, *state_.mutable_tally());
  to_redo_.push_back(number);
}

void HuntBook::FinishBatch(int64_t number, const BatchResult& result) {
  const std::lock_guard lock(mutex_);
  DropBatch(number);
  AddTally(result.tally, *state_.mutable_tally());
  if (is_sweep_) {
    state_.add_finished_batches(number);
    state_.mutable_marks()->Add(result.marks.begin(), result.marks.end());
  }
  for (pb::Kind& kind : *state_.mutable_kinds()) {
    std::vector<Region> regions;
    for (const pb::Sign& sign : kind.signs()) regions.push_back(CoreOf(sign));
    const auto is_alike = [&](const Profile& run) {
      return std::ranges::any_of(regions, [&](const Region& x) { return x.Holds(run); });
    };
    kind.set_passes(kind.passes() + std::ranges::count_if(result.passes, is_alike));
  }
  watch_(state_);
}

void HuntBook::EndWithHang() {
  const std::lock_guard lock(mutex_);
  state_.set_was_ended_by_hang(true);
}

bool HuntBook::has_hung() const {
  const std::lock_guard lock(mutex_);
  return state_.was_ended_by_hang();
}

std::vector<Region> HuntBook::RegionsToAvoid() const {
  const std::lock_guard lock(mutex_);
  std::vector<Region> regions;
  for (const pb::Kind& kind : state_.kinds()) {
    for (const pb::Sign& sign : kind.signs()) {
      if (IsWorthAvoiding(kind, sign, is_sweep_)) regions.push_back(CoreOf(sign));
    }
  }
  return regions;
}

std::optional<HuntBook::Likeness> HuntBook::Recognize(const pb::Manner& manner,
                                                      const Profile& run) const {
  const std::lock_guard lock(mutex_);
  for (int index = 0; index < state_.kinds_size(); ++index) {
    const pb::Kind& kind = state_.kinds(index);
    for (const pb::Sign& sign : kind.signs()) {
      if (kind.is_isolated() && sign.manner() == manner && RegionOf(kind, sign).Holds(run))
        return Likeness{index, {sign.needs()}, {sign.untested()}, kind.failures()};
    }
  }
  return std::nullopt;
}

bool HuntBook::IsElusive(const pb::Manner& manner) const {
  constexpr int64_t kMostSearches = 4;
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(state_.kinds(), [&](const pb::Kind& x) {
    return x.is_unconfirmed() && x.signs(0).manner() == manner && x.failures() >= kMostSearches;
  });
}

void HuntBook::AddTo(int kind, const pb::Kind& more) {
  const std::lock_guard lock(mutex_);
  Absorb(more, *state_.mutable_kinds(kind));
}

bool HuntBook::AddToItsKind(const pb::Kind& found) {
  const std::lock_guard lock(mutex_);
  return AbsorbIfKnown(found, state_);
}

void HuntBook::AddAsNew(pb::Kind found, const Bundle& bundle, const pb::Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  // Another GPU may have found it in the meantime.
  if (AddToItsKind(found)) return;
  found.set_name(keep_(found, bundle, outcome));
  *state_.add_kinds() = std::move(found);
  watch_(state_);
}

}  // namespace gemmrepro
