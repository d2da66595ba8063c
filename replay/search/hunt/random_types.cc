#include "replay/search/hunt/random_types.h"

#include <algorithm>

namespace gemmrepro {
namespace {

struct TypeChoice {
  int input, output, compute, weight;
  bool is_only_in_lt = false;
};

constexpr auto kTypeChoices = std::to_array<TypeChoice>({
    {type::kF16, type::kF16, compute::k32F, 16},
    {type::kF16, type::kF32, compute::k32F, 6},
    {type::kF16, type::kF16, compute::k16F, 4},
    {type::kF16, type::kF16, compute::k16FPedantic, 1},
    {type::kF16, type::kF16, compute::k32FPedantic, 1},
    {type::kBF16, type::kBF16, compute::k32F, 16},
    {type::kBF16, type::kF32, compute::k32F, 6},
    {type::kBF16, type::kBF16, compute::k32FPedantic, 1},
    {type::kF32, type::kF32, compute::k32F, 8},
    {type::kF32, type::kF32, compute::kFastTF32, 10},
    {type::kF32, type::kF32, compute::kFast16F, 2},
    {type::kF32, type::kF32, compute::kFast16BF, 2},
    {type::kF32, type::kF32, compute::k32FPedantic, 1},
    {type::kF32, type::kF32, compute::kEmulated16BFx9, 1},
    {type::kF64, type::kF64, compute::k64F, 6},
    {type::kF64, type::kF64, compute::k64FPedantic, 1},
    {type::kF64, type::kF64, compute::kEmulatedFixedPoint, 1},
    {type::kI8, type::kI32, compute::k32I, 4},
    {type::kI8, type::kF32, compute::k32F, 2},
    {type::kI8, type::kI8, compute::k32I, 2, true},
    {type::kC32, type::kC32, compute::k32F, 2},
    {type::kC32, type::kC32, compute::kFastTF32, 1},
    {type::kCI8, type::kC32, compute::k32F, 1},
    {type::kC64, type::kC64, compute::k64F, 2},
    {type::kC16, type::kC16, compute::k32F, 1, true},
    {type::kC16, type::kC32, compute::k32F, 1, true},
    {type::kCBF16, type::kCBF16, compute::k32F, 1, true},
    {type::kCBF16, type::kC32, compute::k32F, 1, true},
    {type::kE4M3, type::kBF16, compute::k32F, 6, true},
    {type::kE4M3, type::kF16, compute::k32F, 4, true},
    {type::kE4M3, type::kF32, compute::k32F, 2, true},
});

// An entry point with a type in its name computes in that type.
bool CanPass(const EntryInfo& entry, const TypeChoice& choice) {
  if (entry.element < 0) return entry.in_cublaslt || !choice.is_only_in_lt;
  const int compute = static_cast<int>(ModernComputeType(InfoOf(entry.element).real));
  if (choice.is_only_in_lt || choice.compute != compute) return false;
  if (entry.form == Form::kTyped)
    return InfoOf(choice.input).complex == InfoOf(entry.element).complex;
  return choice.input == entry.element && choice.output == entry.element;
}

void VaryFp8(Dice& dice, CallTypes& types) {
  if (dice.Percent(30)) (dice.Percent(50) ? types.a : types.b) = type::kE5M2;
  if (types.c != type::kF32 && dice.Percent(30)) types.d = dice.OneOf({types.a, types.b});
}

}  // namespace

Entry RandomEntry(Dice& dice) {
  // It has most of the attributes, and the classic calls run its kernels too.
  if (dice.Percent(70)) return Entry::cublasLtMatmul;
  const bool takes_any_type = dice.Percent(50);
  for (;;) {
    const auto entry = static_cast<Entry>(dice.Below(kEntries.size()));
    if (IsClassicGemm(entry) && takes_any_type == (InfoOf(entry).element < 0)) return entry;
  }
}

CallTypes RandomTypes(Dice& dice, Entry entry) {
  const auto weight_of = [&](const TypeChoice& x) {
    return CanPass(InfoOf(entry), x) ? x.weight : 0;
  };
  int64_t total = 0;
  for (const TypeChoice& x : kTypeChoices) total += weight_of(x);
  int64_t left = dice.Below(total);
  const TypeChoice& x = *std::ranges::find_if(
      kTypeChoices, [&](const TypeChoice& choice) { return (left -= weight_of(choice)) < 0; });
  const int scale = x.output == type::kI8 ? type::kF32 : ImpliedScaleType(x.compute, x.output);
  CallTypes types{x.input, x.input, x.output, x.output, x.compute, scale};
  if (IsFp8(x.input)) VaryFp8(dice, types);
  return types;
}

}  // namespace gemmrepro
