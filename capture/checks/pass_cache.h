// The calls that have passed their test, in a file that ranks and runs share.
//
// It is a hash table of 64-bit keys with a fixed size. A key is written with one call and no lock.
// Whatever goes wrong with the file loses keys, which only costs another test.
#pragma once

#include <string>

#include "capture/options/options.h"
#include "core/cuda/cublas.h"
#include "core/cuda/driver.h"

namespace gemmrepro {

// All that a pass depends on beside its call: the GPU's model, the builds of cuBLAS and the driver,
// and cuBLAS's variables. 0 where a build cannot be told from another.
uint64_t StackIdentityOf(const Driver& cuda, int device, const Cublas& cublas);

class PassCache {
 public:
  PassCache(const Options& options, uint64_t stack_identity);

  bool Has(uint64_t signature) const;
  void Add(uint64_t signature) const { Set(signature, true); }
  void Remove(uint64_t signature) const { Set(signature, false); }

 private:
  void Set(uint64_t signature, bool has_passed) const;

  std::string folder_;  // Empty where there is no cache.
  uint64_t stack_identity_;
};

}  // namespace gemmrepro
