#pragma once

#include "core/run/algorithm_space.h"

namespace gemmrepro {

// Learns from cuBLASLt's log which algorithm a launch used. A classic call has no other way to say.
class AlgorithmLog {
 public:
  explicit AlgorithmLog(const Cublas& cublas);
  AlgorithmLog(const AlgorithmLog&) = delete;
  AlgorithmLog& operator=(const AlgorithmLog&) = delete;
  ~AlgorithmLog();

  static Candidate Last();

 private:
  const Cublas& cublas_;
  bool owns_level_ = false;
};

}  // namespace gemmrepro
