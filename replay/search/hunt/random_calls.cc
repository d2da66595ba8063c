#include "replay/search/hunt/random_calls.h"

#include <algorithm>

#include "core/call/placement.h"
#include "core/case/edits.h"
#include "core/oracle/judgeable.h"
#include "core/oracle/passes.h"
#include "core/rules/architecture.h"
#include "proto/read/queries.h"
#include "replay/search/hunt/random_call.h"

namespace gemmrepro {
namespace {

// As many as cuBLASLt's heuristic has been seen to offer, and so as many as a program may try.
constexpr int kOffers = 8;
constexpr int kOtherAlgorithms = 256;

// What a call may cost. One thread of the oracle goes through a whole sum, so those must be short
// wherever it needs a reference product or a gradient.
constexpr int64_t kMostOperandBytes = 24 * kMiB;
constexpr int64_t kTermsForEachSide = 1 << 13;
constexpr int64_t kMostReferenceTerms = 1 << 22;
constexpr int64_t kLongestSerialSum = 256;
constexpr int64_t kLongestGradient = 2048;
constexpr int64_t kMostPointers = 64;
constexpr size_t kMostPassesOfCall = 4;

bool IsCheapToJudge(const Call& part, Coverage coverage) {
  const std::vector<Pass> passes = PlanPasses(part, coverage, false);
  const int64_t serial = passes[0].signs ? 1 : part.k() / passes[0].period;
  const int64_t elements = part.m() * part.n() * part.batch();
  const bool has_gradient = UseOf(part, Role::bias) == Use::kOutput;
  return passes.size() <= kMostPassesOfCall && serial <= kLongestSerialSum &&
         Times(serial, elements) <= kMostReferenceTerms &&
         (!has_gradient || std::max(part.n(), part.k()) <= kLongestGradient);
}

std::vector<size_t> FeaturesOf(const Call& call) {
  constexpr size_t kOfEachKind = 64;
  std::vector<size_t> features;
  for (const Trait trait : TraitsOf(call).List()) features.push_back(static_cast<size_t>(trait));
  size_t first = 0;
  for (const int64_t value :
       {static_cast<int64_t>(call.entry), int64_t{call.matrices[Role::a].type},
        int64_t{call.matrices[Role::d].type}, call[Setting::compute_type]})
    features.push_back((first += kOfEachKind) + value % kOfEachKind);
  return features;
}

}  // namespace

RandomCalls::RandomCalls(pb::HuntPlan plan, uint64_t seed, const pb::Hello& machine)
    : plan_(std::move(plan)),
      seed_(seed),
      capability_(GpuOf(machine.environment(), 0).compute_capability()),
      sms_(GpuOf(machine.environment(), 0).sms()),
      cublas_version_(machine.cublas_version()) {}

bool RandomCalls::IsSuitable(const Call& call) const {
  return CheckCall(call, {.capability = capability_}).empty() &&
         !WhatLibraryLacks(call, cublas_version_, capability_) &&
         !AnyPart(call, [](const Call& x) { return !WhyNotJudged(x, Data::kGenerated).empty(); });
}

std::optional<Coverage> RandomCalls::CheapCoverage(const Call& call, Dice& dice) const {
  if (BytesOfMatrices(call) > kMostOperandBytes ||
      TermsOf(call) > plan_.largest_side() * kTermsForEachSide ||
      (IsPointerArray(call, Role::d) && call.batch() > kMostPointers))
    return std::nullopt;
  // The two kinds of data show different mistakes, so calls that can afford both get either.
  for (const Coverage coverage :
       {dice.OneOf({Coverage::kEveryIndex, Coverage::kQuick}), Coverage::kQuick}) {
    if (!AnyPart(call, [&](const Call& part) { return !IsCheapToJudge(part, coverage); }))
      return coverage;
  }
  return std::nullopt;
}

SurveyedCall RandomCalls::Draw(Dice& dice) const {
  for (;;) {
    Case subject = RandomCall(dice, plan_.largest_side(), sms_);
    const Call call = CallOf(WithKnownScalars(subject));
    const std::optional<Coverage> coverage =
        IsSuitable(call) ? CheapCoverage(call, dice) : std::nullopt;
    if (!coverage) continue;
    if (!IsLt(call.entry)) return {std::move(subject), *coverage};
    return {std::move(subject), *coverage, kOffers, plan_.all_algorithms() ? kOtherAlgorithms : 0};
  }
}

SurveyedCall RandomCalls::DrawNovel(Dice& dice) {
  SurveyedCall best;
  std::bitset<kFeatures> of_best;
  int64_t most_novelty = -1;
  for (int drawn = 0; drawn < 2 && most_novelty <= 0; ++drawn) {
    SurveyedCall next = Draw(dice);
    const std::vector<size_t> features = FeaturesOf(CallOf(next.subject));
    std::bitset<kFeatures> all;
    for (const size_t feature : features) all.set(feature);
    int64_t novelty = 0;
    for (const size_t feature : features)
      novelty += static_cast<int64_t>((all & ~met_[feature]).count());
    if (novelty <= most_novelty) continue;
    best = std::move(next);
    of_best = all;
    most_novelty = novelty;
  }
  for (size_t feature = 0; feature < kFeatures; ++feature) {
    if (of_best[feature]) met_[feature] |= of_best;
  }
  return best;
}

std::optional<std::vector<Prey>> RandomCalls::Batch(int64_t number) {
  const int64_t first = number * kCallsInBatch;
  const int64_t end =
      std::min(first + kCallsInBatch, plan_.calls() > 0 ? plan_.calls() : INT64_MAX);
  if (first >= end) return std::nullopt;
  Dice dice(Mix(seed_) + number);
  std::vector<Prey> batch;
  for (int64_t call = first; call < end; ++call) batch.push_back({call, DrawNovel(dice)});
  return batch;
}

}  // namespace gemmrepro
