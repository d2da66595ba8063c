// Finds the algorithm of a recorded call. Most calls leave the choice to cuBLAS, and a bundle does
// not hold it. A replay shows it, but only on a stack that chooses as the recorded one did.
#pragma once

#include <functional>
#include <memory>

#include "proto/read/bundle.h"
#include "replay/lab/lab.h"

namespace gemmrepro {

struct AlgorithmThatRan {
  enum class Basis : uint8_t {
    kNamedByCall,
    kChosenByGuard,
    kSeenInReplay,
    // The rest are the reasons why it is not known.
    kDidNotRunCleanly,  // To replay such a call could fault or hang, which nobody has asked for.
    kMayBeSteered,
    kTooLarge,
    kNoGpu,
    kOtherGpu,
    kOtherCublas,
    kOtherVariables,
    kReplayDiffers,
    kNotLogged,
  };

  Basis basis;
  std::optional<pb::Algorithm> algorithm;
};

// Of the bundle's subject. `make_lab` is called only if a replay is needed.
AlgorithmThatRan FindAlgorithmThatRan(const Bundle& bundle,
                                      const std::function<std::unique_ptr<Lab>()>& make_lab);

}  // namespace gemmrepro
