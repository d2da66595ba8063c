#pragma once

#include <optional>

#include "replay/compare/accuracy.h"

namespace gemmrepro {

// Finds how many elements of one operand differ, where, and by how much.
class DifferenceCounter {
 public:
  // `sample`, if there is one, is offered each element that differs.
  void Add(size_t group, const Windows& windows, ElementSample* sample);

  bool has_differences() const { return differing_ > 0; }
  // Those that no sample may miss: the largest difference, and the first NaN or Inf of each side.
  std::vector<SharedElement> Notable() const;
  // All but the role.
  pb::OperandDifference Result(bool with_box) const;

 private:
  void NoteDifference(const SharedElement& element, Value first, Value second);

  int64_t elements_ = 0;
  int64_t differing_ = 0;
  int64_t non_finite_ = 0;
  int64_t non_finite_in_both_ = 0;
  int64_t finite_values_ = 0;
  long double squares_ = 0;
  Position low_{INT64_MAX, INT64_MAX, INT64_MAX};
  Position high_{};
  Both<std::optional<SharedElement>> first_non_finite_;
  SharedElement largest_;
  Both<double> largest_values_{};
  std::optional<double> largest_distance_;  // Of a pair of finite values.
};

}  // namespace gemmrepro
