// The calls of a hunt that has no recording to stay near.
#pragma once

#include <bitset>

#include "replay/search/hunt/call_source.h"
#include "replay/search/hunt/dice.h"
#include "replay/search/hunt/hunt.pb.h"

namespace gemmrepro {

// Each is valid, can be judged exactly, and is cheap. The same plan and seed give the same calls on
// the same kind of GPU, when its batches are asked for in the same order.
class RandomCalls final : public CallSource {
 public:
  RandomCalls(pb::HuntPlan plan, uint64_t seed, const pb::Hello& machine);

  std::optional<std::vector<Prey>> Batch(int64_t number) override;

 private:
  // A feature is a trait, an entry point, a type of input or of output, or a compute type.
  static constexpr size_t kFeatures = 320;

  bool IsSuitable(const Call& call) const;
  std::optional<Coverage> CheapCoverage(const Call& call, Dice& dice) const;
  SurveyedCall Draw(Dice& dice) const;
  // Of two calls, the one with more pairs of features that have not come together yet.
  SurveyedCall DrawNovel(Dice& dice);

  pb::HuntPlan plan_;
  uint64_t seed_;
  int capability_;
  int sms_;
  int cublas_version_;
  std::array<std::bitset<kFeatures>, kFeatures> met_{};
};

}  // namespace gemmrepro
