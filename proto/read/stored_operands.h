#pragma once

#include <memory>
#include <optional>

#include "core/base/host_memory.h"
#include "proto/read/bundle.h"

namespace gemmrepro {

// A bundle's operands in host memory.
class StoredOperands {
 public:
  // Throws Error if they are damaged, or would take more than the machine has.
  explicit StoredOperands(const Bundle& bundle);

  const std::vector<Call>& parts() const { return parts_; }
  const Operands& operands() const { return operands_; }
  // The inputs for a call that is no larger than the stored one; null for any other. They last
  // until the next call of this.
  const Operands* InputsFor(const Case& subject);

 private:
  struct Crop {
    std::vector<Call> parts;
    HostBlock block;
    Operands operands;
  };

  std::vector<Call> parts_;
  HostBlock block_;
  Operands operands_;
  std::unique_ptr<Crop> crop_;
};

}  // namespace gemmrepro
