#pragma once

#include <optional>
#include <vector>

#include "replay/protocol/survey.h"

namespace gemmrepro {

inline constexpr int64_t kCallsInBatch = 512;

// A call to try, and its number among all calls of the hunt.
struct Prey {
  int64_t number = 0;
  SurveyedCall call;
};

// The calls of a hunt, in numbered batches. GPUs and shards take different ones.
class CallSource {
 public:
  virtual ~CallSource() = default;

  // Nothing past the last.
  virtual std::optional<std::vector<Prey>> Batch(int64_t number) = 0;
};

}  // namespace gemmrepro
