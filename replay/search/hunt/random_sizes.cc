#include "replay/search/hunt/random_sizes.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/case/traits.h"

namespace gemmrepro {
namespace {

constexpr int64_t kShortSide = 128;
constexpr int64_t kMiddleSide = 1024;

int64_t RandomSide(Dice& dice, int64_t most, int64_t grain) {
  const int64_t any = dice.Percent(50) ? dice.OfAnyScale(most) : dice.Between(1, most);
  const auto near = [&](int64_t round) { return round + grain * dice.OneOf({-1, 0, 0, 1}); };
  int64_t side = any;
  if (const int64_t way = dice.Below(100); way < 8)
    side = 1;
  else if (way < 30)
    side = near(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(any))));
  else if (way < 50)
    side = near(RoundUp(any, dice.OneOf({8, 16, 32, 64, 128})));
  return RoundUp(std::clamp<int64_t>(side, 1, most), grain);
}

// A whole number of tiles for each of several splits, and a little more.
int64_t SplitDepthWithRemainder(Dice& dice, int64_t most, int64_t grain) {
  constexpr int64_t kMostSplits = 64;
  const int64_t splits = 1 + dice.OfAnyScale(kMostSplits);
  const int64_t whole = RoundUp(dice.OfAnyScale(most), splits * kTileSide);
  return whole > most ? RandomSide(dice, most, grain)
                      : RoundUp(whole + dice.Between(1, splits - 1), grain);
}

}  // namespace

Size RandomSize(Dice& dice, int64_t most, int64_t grain, bool is_batched) {
  const int64_t shape = dice.Below(100);
  const int64_t usual = std::min(most, shape < 15 ? kMiddleSide : kShortSide);
  Size size{RandomSide(dice, usual, grain), RandomSide(dice, usual, grain),
            RandomSide(dice, usual, grain)};
  if (is_batched) size.batch = dice.Percent(85) ? dice.Between(2, 5) : RandomSide(dice, 64, 1);
  if (shape < 50) return size;
  const int64_t longest = dice.Percent(50) ? most : std::max(most / 16, usual);
  if (shape < 80) {
    size.k = dice.Percent(40) ? SplitDepthWithRemainder(dice, longest, grain)
                              : RandomSide(dice, longest, grain);
  } else if (shape < 97 || !is_batched) {
    (dice.Percent(50) ? size.m : size.n) = RandomSide(dice, longest, grain);
    (size.m > size.n ? size.n : size.m) = RandomSide(dice, std::min<int64_t>(most, 32), grain);
  } else {
    constexpr int64_t kTiny = 4;
    size = {RandomSide(dice, kTiny, grain), RandomSide(dice, kTiny, grain),
            RandomSide(dice, kTiny, grain), RandomSide(dice, longest, 1)};
  }
  return size;
}

}  // namespace gemmrepro
