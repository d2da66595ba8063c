#include "replay/search/hunt/sweep.h"

#include "core/case/edits.h"
#include "proto/read/convert.h"

namespace gemmrepro {

Case WithSize(Case subject, uint32_t dimensions, int64_t value) {
  std::array sides = SidesOf(subject.call().size());
  for (size_t i = 0; i < sides.size(); ++i) {
    if ((dimensions >> i & 1) != 0) sides[i] = value;
  }
  return Resized(std::move(subject), {sides[0], sides[1], sides[2], sides[3]});
}

int64_t ValueCount(const pb::SweptSize& size) {
  return (size.last() - size.first()) / size.step() + 1;
}

int64_t CallCount(const pb::HuntPlan& plan) {
  int64_t count = 0;
  for (const pb::SweptSize& size : plan.sizes()) count += ValueCount(size) * size.calls_size();
  return count;
}

std::optional<SweepPoint> PointOf(const pb::HuntPlan& plan, int64_t number) {
  for (int index = 0; index < plan.sizes_size() && number >= 0; ++index) {
    const pb::SweptSize& size = plan.sizes(index);
    const int64_t calls = size.calls_size();
    if (number < ValueCount(size) * calls)
      return SweepPoint{index, static_cast<int>(number % calls),
                        size.first() + number / calls * size.step()};
    number -= ValueCount(size) * calls;
  }
  return std::nullopt;
}

Sweep::Sweep(pb::HuntPlan plan) : plan_(std::move(plan)) {
  for (const pb::SweptSize& size : plan_.sizes()) {
    std::vector<Case>& calls = calls_.emplace_back();
    for (const pb::SweptCall& call : size.calls()) calls.push_back(CaseOf(ToCall(call.call())));
  }
}

Case Sweep::CallAt(const SweepPoint& point) const {
  return WithSize(calls_[point.size][point.call],
                  plan_.sizes(point.size).calls(point.call).dimensions(), point.value);
}

std::optional<std::vector<Prey>> Sweep::Batch(int64_t number) {
  std::vector<Prey> batch;
  for (int64_t call = number * kCallsInBatch; std::ssize(batch) < kCallsInBatch; ++call) {
    const std::optional<SweepPoint> point = PointOf(plan_, call);
    if (!point) break;
    Case subject = CallAt(*point);
    // A program that names an algorithm has nearly always taken the heuristic's first choice.
    const int offers = std::exchange(subject.subject().call.algorithm, {}).present ? 1 : 0;
    batch.push_back({call, {std::move(subject), Coverage::kQuick, offers}});
  }
  return batch.empty() ? std::nullopt : std::optional(std::move(batch));
}

}  // namespace gemmrepro
