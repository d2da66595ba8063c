// Sets up the jobs of live_jobs.h that check one call by random projection.
#pragma once

#include "core/oracle/executor.h"

namespace gemmrepro {

class Projection {
 public:
  // Whether the call is linear in real matrices, with no scales that change along k.
  static bool Suits(const Problem& problem);
  static int64_t BytesFor(const Problem& problem);

  // `scratch` has BytesFor() zeros. It and `findings` lie in the executor's memory.
  Projection(const Problem& problem, uint32_t seed, char* scratch, LiveFindings* findings);

  // For the inputs, before the call. It also takes their checksums.
  void Begin(Executor& executor) const;
  // For the output. A C that D has replaced must have been kept.
  void Finish(Executor& executor) const;

 private:
  ProjectJob JobFor(const View& view, const RowSums& out) const;

  Problem p_;
  uint32_t seed_;
  LiveFindings* findings_;
  RowSums of_b_, of_product_, of_c_, of_d_;
};

}  // namespace gemmrepro
