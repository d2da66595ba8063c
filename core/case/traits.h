// A trait is one way in which a call is not the plainest possible one, such as a padded A or a
// bias. `hunt` covers traits, describes a trigger by them, and steers around one by them.
#pragma once

#include <array>
#include <bit>
#include <string_view>
#include <vector>

#include "core/call/call.h"

// X(enumerator, name in JSON, what a call that has it "needs"). The sizes come first. The rest go
// from the common to the telling, and a trait comes after any that it implies.
#define GEMMREPRO_TRAITS(X)                                                           \
  X(kLargeM, "large_m", "m of 128 or more")                                           \
  X(kLargeN, "large_n", "n of 128 or more")                                           \
  X(kLargeK, "large_k", "128 or more terms in each split of k")                       \
  X(kRaggedM, "ragged_m", "an m that is no multiple of 64")                           \
  X(kRaggedN, "ragged_n", "an n that is no multiple of 64")                           \
  X(kRaggedK, "ragged_k", "a k that does not split into multiples of 64")             \
  X(kOneM, "one_m", "m = 1")                                                          \
  X(kOneN, "one_n", "n = 1")                                                          \
  X(kOneK, "one_k", "k = 1")                                                          \
  X(kTransposedA, "transposed_a", "a transposed A")                                   \
  X(kTransposedB, "transposed_b", "a transposed B")                                   \
  X(kReadsC, "reads_c", "beta other than 0")                                          \
  X(kSeparateC, "separate_c", "a C apart from D")                                     \
  X(kBatch, "batch", "a batch")                                                       \
  X(kSplitK, "split_k", "split-K")                                                    \
  X(kAlpha, "alpha", "alpha other than 1")                                            \
  X(kDeviceScalars, "device_scalars", "alpha on the GPU")                             \
  X(kLdsDiffer, "lds_differ", "an ldc other than ldd")                                \
  X(kStridesDiffer, "strides_differ", "different strides for C and D")                \
  X(kPaddedA, "padded_a", "a padded A")                                               \
  X(kPaddedB, "padded_b", "a padded B")                                               \
  X(kPaddedC, "padded_c", "a padded C")                                               \
  X(kPaddedD, "padded_d", "a padded output")                                          \
  X(kUnalignedLda, "unaligned_lda", "an unaligned lda")                               \
  X(kUnalignedLdb, "unaligned_ldb", "an unaligned ldb")                               \
  X(kUnalignedLdc, "unaligned_ldc", "an unaligned ldc")                               \
  X(kUnalignedLdd, "unaligned_ldd", "an unaligned ldd")                               \
  X(kMisalignedA, "misaligned_a", "an A that is not aligned to 16 bytes")             \
  X(kMisalignedB, "misaligned_b", "a B that is not aligned to 16 bytes")              \
  X(kMisalignedC, "misaligned_c", "a C that is not aligned to 16 bytes")              \
  X(kMisalignedD, "misaligned_d", "an output that is not aligned to 16 bytes")        \
  X(kGapsInA, "gaps_in_a", "gaps between the batches of A")                           \
  X(kGapsInB, "gaps_in_b", "gaps between the batches of B")                           \
  X(kGapsInC, "gaps_in_c", "gaps between the batches of C")                           \
  X(kGapsInD, "gaps_in_d", "gaps between the batches of the output")                  \
  X(kRowsOfA, "row_major_a", "a row-major A")                                         \
  X(kRowsOfB, "row_major_b", "a row-major B")                                         \
  X(kRowsOfD, "row_major_d", "a row-major output")                                    \
  X(kConjugate, "conjugate", "a conjugated factor")                                   \
  X(kPointerArrays, "pointer_arrays", "pointer arrays")                               \
  X(kBroadcastA, "broadcast_a", "one A for all batches")                              \
  X(kBroadcastB, "broadcast_b", "one B for all batches")                              \
  X(kBroadcastC, "broadcast_c", "one C for all batches")                              \
  X(kNarrowReduction, "narrow_reduction", "partial sums in the output's type")        \
  X(kSmTarget, "sm_target", "a target count of SMs")                                  \
  X(kHandleMode, "handle_mode", "a math mode, atomics or a classic algorithm")        \
  X(kFastAccumulation, "fast_accumulation", "fast accumulation")                      \
  X(kScales, "scales", "scales")                                                      \
  X(kScaleVectors, "scale_vectors", "scales by row or block")                         \
  X(kAmax, "amax", "an amax")                                                         \
  X(kBias, "bias", "a bias")                                                          \
  X(kRelu, "relu", "ReLU")                                                            \
  X(kGelu, "gelu", "GELU")                                                            \
  X(kAuxOutput, "aux_output", "an auxiliary output")                                  \
  X(kActivationGradient, "activation_gradient", "the gradient of ReLU or GELU")       \
  X(kBiasGradient, "bias_gradient", "a bias gradient")                                \
  X(kFactorGradient, "factor_gradient", "BGRADA or BGRADB")                           \
  X(kBiasPerBatch, "bias_per_batch", "a bias for each batch")                         \
  X(kUnalignedBiasStride, "unaligned_bias_stride", "an unaligned stride of the bias") \
  X(kAlphaVector, "alpha_vector", "a vector of alphas")                               \
  X(kZeroLdc, "zero_ldc", "ldc = 0")                                                  \
  X(kGroups, "groups", "a grouped call")

namespace gemmrepro {

enum class Trait : uint8_t {
#define GEMMREPRO_ENUMERATOR(key, ...) key,
  GEMMREPRO_TRAITS(GEMMREPRO_ENUMERATOR)
#undef GEMMREPRO_ENUMERATOR
};

struct TraitInfo {
  Trait key;
  std::string_view name;
  std::string_view label;
};

inline constexpr std::array kTraits = {
#define GEMMREPRO_ROW(key, name, label) TraitInfo{Trait::key, name, label},
    GEMMREPRO_TRAITS(GEMMREPRO_ROW)
#undef GEMMREPRO_ROW
};

constexpr const TraitInfo& InfoOf(Trait trait) { return kTraits[static_cast<size_t>(trait)]; }

// The traits that each of several things has, in their order.
inline constexpr std::array kLargeTraits = {Trait::kLargeM, Trait::kLargeN, Trait::kLargeK};
inline constexpr std::array kRaggedTraits = {Trait::kRaggedM, Trait::kRaggedN, Trait::kRaggedK};
inline constexpr std::array kOneTraits = {Trait::kOneM, Trait::kOneN, Trait::kOneK};
// Those of a C that is D count as D's.
inline constexpr PerMatrix<Trait> kPaddedTraits = {
    {Trait::kPaddedA, Trait::kPaddedB, Trait::kPaddedC, Trait::kPaddedD}};
inline constexpr PerMatrix<Trait> kUnalignedLdTraits = {
    {Trait::kUnalignedLda, Trait::kUnalignedLdb, Trait::kUnalignedLdc, Trait::kUnalignedLdd}};
inline constexpr PerMatrix<Trait> kMisalignedTraits = {
    {Trait::kMisalignedA, Trait::kMisalignedB, Trait::kMisalignedC, Trait::kMisalignedD}};
inline constexpr PerMatrix<Trait> kGapTraits = {
    {Trait::kGapsInA, Trait::kGapsInB, Trait::kGapsInC, Trait::kGapsInD}};

// A set of them.
struct Traits {
  uint64_t bits = 0;

  static constexpr Traits Only(Trait trait) { return {uint64_t{1} << static_cast<int>(trait)}; }
  constexpr bool empty() const { return bits == 0; }
  constexpr bool Has(Trait trait) const { return HasAll(Only(trait)); }
  constexpr bool HasAll(Traits others) const { return (others.bits & ~bits) == 0; }
  constexpr void Add(Trait trait, bool holds = true) { bits |= holds ? Only(trait).bits : 0; }
  constexpr Traits operator|(Traits others) const { return {bits | others.bits}; }
  constexpr Traits operator&(Traits others) const { return {bits & others.bits}; }
  constexpr Traits operator-(Traits others) const { return {bits & ~others.bits}; }
  constexpr Traits WithoutSizes() const { return {bits & ~(Only(Trait::kTransposedA).bits - 1)}; }
  // The most telling one by itself.
  constexpr Traits Last() const { return {std::bit_floor(bits)}; }
  std::vector<Trait> List() const;

  bool operator==(const Traits&) const = default;
};
static_assert(kTraits.size() <= 64);

// What m and n are a multiple of when they are not ragged. For k it is that much in each split.
inline constexpr int64_t kTileSide = 64;
int64_t WholeDepthOf(const Algorithm& algorithm);
// An aligned leading dimension is a multiple of this many elements: 8, and at least 16 bytes.
inline constexpr int kLeastLineUnit = 8;
inline int LineUnitOf(int type) { return std::max(ElementsPerVector(type), kLeastLineUnit); }

// Those that do not depend on the algorithm.
Traits TraitsOfArguments(const Call& call);
// The others. An algorithm that is not present splits nothing.
Traits TraitsOfAlgorithm(const CallSpec& call, const Algorithm& algorithm);
inline Traits TraitsOf(const Call& call) {
  return TraitsOfArguments(call) | TraitsOfAlgorithm(call, call.algorithm);
}

inline constexpr int kAnyValue = -1;

// One run of a call, as far as a Region looks at it.
struct Profile {
  Traits traits;
  int algorithm = kAnyValue;  // Its id, where that is known.
  int input_type = 0;
};

// The runs that have some traits, and perhaps one algorithm and one type.
struct Region {
  Traits needs;
  int algorithm = kAnyValue;
  int input_type = kAnyValue;
  bool of_unknown_algorithms = false;  // It holds those runs in place of the others.

  bool Holds(const Profile& run) const {
    return run.traits.HasAll(needs) && of_unknown_algorithms == (run.algorithm == kAnyValue) &&
           IsOneOf(algorithm, kAnyValue, run.algorithm) &&
           IsOneOf(input_type, kAnyValue, run.input_type);
  }
};

// `of_arguments` is TraitsOfArguments(), which serves all algorithms of a call.
Profile ProfileOf(const CallSpec& call, Traits of_arguments, const Algorithm& algorithm);

}  // namespace gemmrepro
