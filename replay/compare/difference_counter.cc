#include "replay/compare/difference_counter.h"

#include <algorithm>
#include <cmath>

namespace gemmrepro {
namespace {

// The real parts, or the imaginary ones if those lie further apart.
Both<double> FurtherApart(Value first, Value second) {
  const bool takes_imaginary = AreSame({first.re}, {second.re}) ||
                               std::abs(first.im - second.im) > std::abs(first.re - second.re);
  return takes_imaginary ? Both<double>{first.im, second.im} : Both<double>{first.re, second.re};
}

void SetSpan(int64_t first, int64_t last, pb::Span& span) {
  span.set_first(first);
  span.set_last(last);
}

}  // namespace

void DifferenceCounter::Add(size_t group, const Windows& windows, ElementSample* sample) {
  elements_ += windows.elements();
  for (int64_t index = 0; index < windows.elements(); ++index) {
    const Position at = windows.PositionOf(index);
    const Both<Value> values = {windows.Get(0, at), windows.Get(1, at)};
    for (const Value x : values) {
      if (!IsFinite(x)) continue;
      ++finite_values_;
      squares_ += static_cast<long double>(x.re) * x.re + static_cast<long double>(x.im) * x.im;
    }
    if (AreSame(values[0], values[1])) {
      if (!IsFinite(values[0])) ++non_finite_in_both_;
      continue;
    }
    NoteDifference({group, at}, values[0], values[1]);
    if (sample != nullptr) sample->Offer({group, at});
  }
}

void DifferenceCounter::NoteDifference(const SharedElement& element, Value first, Value second) {
  ++differing_;
  for (const auto index : {&Position::batch, &Position::i, &Position::j}) {
    low_.*index = std::min(low_.*index, element.at.*index);
    high_.*index = std::max(high_.*index, element.at.*index);
  }
  if (!IsFinite(first) && !first_non_finite_[0]) first_non_finite_[0] = element;
  if (!IsFinite(second) && !first_non_finite_[1]) first_non_finite_[1] = element;
  const Both<double> parts = FurtherApart(first, second);
  std::optional<double> distance;
  if (IsFinite(first) && IsFinite(second))
    distance = std::abs(parts[0] - parts[1]);
  else
    ++non_finite_;
  if (differing_ > 1 && distance <= largest_distance_) return;
  largest_ = element;
  largest_values_ = parts;
  largest_distance_ = distance;
}

std::vector<SharedElement> DifferenceCounter::Notable() const {
  std::vector<SharedElement> elements = {largest_};
  for (const std::optional<SharedElement>& x : first_non_finite_) {
    if (x && std::ranges::count(elements, *x) == 0) elements.push_back(*x);
  }
  return elements;
}

pb::OperandDifference DifferenceCounter::Result(bool with_box) const {
  pb::OperandDifference result;
  result.set_elements(elements_);
  result.set_differing(differing_);
  result.set_non_finite(non_finite_);
  result.set_non_finite_in_both(non_finite_in_both_);
  result.set_typical_value(
      static_cast<double>(std::sqrt(squares_ / std::max<int64_t>(finite_values_, 1))));
  if (!has_differences()) return result;
  pb::ElementPair& pair = *result.mutable_largest();
  pair.set_group(static_cast<int64_t>(largest_.group));
  pair.set_batch(largest_.at.batch);
  pair.set_row(largest_.at.i);
  pair.set_col(largest_.at.j);
  pair.set_first(largest_values_[0]);
  pair.set_second(largest_values_[1]);
  if (!with_box) return result;
  SetSpan(low_.i, high_.i, *result.mutable_rows());
  SetSpan(low_.j, high_.j, *result.mutable_cols());
  SetSpan(low_.batch, high_.batch, *result.mutable_batches());
  return result;
}

}  // namespace gemmrepro
