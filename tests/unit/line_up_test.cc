// Finding a part of a product in the whole.
#include "replay/compare/line_up.h"

#include <gtest/gtest.h>

#include <random>

namespace gemmrepro {
namespace {

// A, B and C in f32, with random values.
class RandomProduct {
 public:
  RandomProduct(Size size, uint32_t seed) : size_(size) {
    std::mt19937 random(seed);
    for (const auto& [role, rows, cols] : {std::tuple{Role::a, size.m, size.k},
                                           {Role::b, size.k, size.n},
                                           {Role::c, size.m, size.n}}) {
      std::vector<float>& values = values_[role];
      values.resize(size.batch * rows * cols + 1);
      for (float& x : values) x = std::normal_distribution<float>()(random);
      views_[role] = {.base = reinterpret_cast<char*>(values.data()),
                      .rows = rows,
                      .cols = cols,
                      .batches = size.batch,
                      .row_step = sizeof(float),
                      .col_step = rows * int64_t{sizeof(float)},
                      .batch_step = rows * cols * int64_t{sizeof(float)},
                      .type = type::kF32};
    }
  }

  float& At(Role role, Position at) {
    return *reinterpret_cast<float*>(views_[role].At(at.batch, at.i, at.j));
  }

  void CopyFrom(RandomProduct& whole, Position corner) {
    for (const auto& [role, from] : {std::pair{Role::a, Position{corner.batch, corner.i, 0}},
                                     {Role::b, {corner.batch, 0, corner.j}},
                                     {Role::c, corner}}) {
      for (int64_t index = 0; index < views_[role].size(); ++index) {
        const Position at = Locate(views_[role], index);
        At(role, at) = whole.At(role, from + at);
      }
    }
  }

  void RepeatColumnOfB(int64_t from, int64_t to) {
    for (int64_t l = 0; l < size_.k; ++l) At(Role::b, {0, l, to}) = At(Role::b, {0, l, from});
  }

  // The batch, row and column. Empty if it is not found. Either order must give the same.
  std::vector<int64_t> PlaceIn(const RandomProduct& whole) const {
    const auto place = [](const std::optional<Overlap>& overlap, size_t side) {
      if (!overlap) return std::vector<int64_t>();
      const Position at = overlap->corners[side];
      return std::vector{at.batch, at.i, at.j};
    };
    std::vector<int64_t> found = place(LineUp({size_, whole.size_}, {views_, whole.views_}), 1);
    EXPECT_EQ(found, place(LineUp({whole.size_, size_}, {whole.views_, views_}), 0));
    return found;
  }

 private:
  Size size_;
  PerMatrix<std::vector<float>> values_;
  Views views_{};
};

using Place = std::vector<int64_t>;

TEST(LineUp, FindsAnyPartAlongAllSizesAtOnce) {
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) {
    return std::uniform_int_distribution<int64_t>(0, most)(random);
  };
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const Size size{1 + up_to(9), 1 + up_to(9), up_to(20), 1 + up_to(3)};
    const Position corner{up_to(2), up_to(5), up_to(5)};
    RandomProduct whole({size.m + corner.i + up_to(2), size.n + corner.j + up_to(2), size.k,
                         size.batch + corner.batch + up_to(1)},
                        seed);
    RandomProduct part(size, 0);
    part.CopyFrom(whole, corner);
    EXPECT_EQ(part.PlaceIn(whole), (Place{corner.batch, corner.i, corner.j})) << seed;
  }
}

TEST(LineUp, IsNotMisledByPadding) {
  constexpr int64_t kLength = 64;
  RandomProduct whole({4, 16 * kLength, 32}, 1);
  for (int64_t column = 0; column < 16 * kLength; ++column) {
    if (column % kLength < kLength - 1) whole.RepeatColumnOfB(0, column);
  }
  RandomProduct sequence({4, kLength, 32}, 2);
  sequence.CopyFrom(whole, {0, 0, 12 * kLength});
  EXPECT_EQ(sequence.PlaceIn(whole), (Place{0, 0, 12 * kLength}));
}

TEST(LineUp, ChoosesAmongEqualTokensByC) {
  RandomProduct whole({4, 8, 32}, 1);
  whole.RepeatColumnOfB(2, 5);
  RandomProduct token({4, 1, 32}, 2);
  token.CopyFrom(whole, {0, 0, 5});
  EXPECT_EQ(token.PlaceIn(whole), (Place{0, 0, 5}));
}

TEST(LineUp, FindsATokenThatHasDriftedUnderOtherWeights) {
  RandomProduct whole({4, 4096, 64}, 1);
  RandomProduct token({4, 1, 64}, 2);
  for (int64_t l = 0; l < 64; ++l)
    token.At(Role::b, {0, l, 0}) = whole.At(Role::b, {0, l, 777}) * (l % 2 == 0 ? 1.01F : 0.99F);
  EXPECT_EQ(token.PlaceIn(whole), (Place{0, 0, 777}));
}

TEST(LineUp, FindsNoPlaceForAStranger) {
  for (const Size whole : {Size{4, 4096, 64}, Size{4096, 1, 64}, Size{4, 1, 64, 512}})
    EXPECT_EQ(RandomProduct({4, 1, 64}, 2).PlaceIn(RandomProduct(whole, 1)), Place{});
}

}  // namespace
}  // namespace gemmrepro
