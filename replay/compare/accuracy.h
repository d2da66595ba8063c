// Says which of two outputs is nearer the truth, in the elements in which they differ.
#pragma once

#include <span>
#include <vector>

#include "replay/compare/comparison.pb.h"
#include "replay/compare/windows.h"

namespace gemmrepro {

// Two products, or two groups of grouped calls, with their data.
struct ProductPair {
  Both<Problem> problems;
  Overlap overlap;
};

// An element of D, counted from the overlap's corner.
struct SharedElement {
  size_t group = 0;
  Position at{};

  bool operator==(const SharedElement& x) const {
    return group == x.group && at.batch == x.at.batch && at.i == x.at.i && at.j == x.at.j;
  }
};

// Keeps all the elements that it is offered, or else an evenly drawn part of them.
class ElementSample {
 public:
  // Each costs a sum of k terms to judge, so a long k gets fewer.
  explicit ElementSample(int64_t k);

  void Offer(const SharedElement& element);
  // What was kept, and these elements in any case.
  std::vector<SharedElement> With(std::span<const SharedElement> wanted) const;

 private:
  bool IsDrawn(const SharedElement& element) const;

  size_t most_;
  int halvings_ = 0;
  std::vector<SharedElement> kept_;
};

pb::Accuracy AccuracyOf(std::span<const ProductPair> groups,
                        std::span<const SharedElement> elements);

}  // namespace gemmrepro
