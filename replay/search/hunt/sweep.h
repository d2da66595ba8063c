// The calls of a hunt that stays near a recording: for each size, for each of its values in turn,
// each call that has the size.
#pragma once

#include "replay/search/hunt/call_source.h"
#include "replay/search/hunt/hunt.pb.h"

namespace gemmrepro {

inline constexpr std::array<std::string_view, 4> kDimensionNames = {"m", "n", "k", "batch"};
inline constexpr uint32_t kBatchDimension = 8;
inline constexpr int64_t kMostSweptValues = 1 << 20;

inline std::array<int64_t, 4> SidesOf(Size size) { return {size.m, size.n, size.k, size.batch}; }
// Bit i of `dimensions` stands for the name i.
Case WithSize(Case subject, uint32_t dimensions, int64_t value);

int64_t ValueCount(const pb::SweptSize& size);
int64_t CallCount(const pb::HuntPlan& plan);

// Where in the plan a call's number lies.
struct SweepPoint {
  int size = 0;
  int call = 0;
  int64_t value = 0;
};
// Nothing past the end.
std::optional<SweepPoint> PointOf(const pb::HuntPlan& plan, int64_t number);

class Sweep final : public CallSource {
 public:
  explicit Sweep(pb::HuntPlan plan);

  std::optional<std::vector<Prey>> Batch(int64_t number) override;
  Case CallAt(const SweepPoint& point) const;

 private:
  pb::HuntPlan plan_;
  std::vector<std::vector<Case>> calls_;
};

}  // namespace gemmrepro
