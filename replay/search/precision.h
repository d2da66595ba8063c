// Of a call that is right: how far its result is from the product in f64, and why.
//
// Each way in which the call allows cuBLAS to lose precision is switched off in turn. It is named
// only if that makes the error clearly smaller, since cuBLAS need not use what it is allowed.
#pragma once

#include <functional>
#include <memory>

#include "proto/read/bundle.h"
#include "replay/lab/lab.h"
#include "replay/lab/trial_results.h"

namespace gemmrepro {

// Does nothing unless the bundle is one right call whose type is narrower than f64. If the call
// fails on the data that this needs, that becomes its outcome. `lab_without_tf32` makes a lab that
// has NVIDIA_TF32_OVERRIDE=0.
void MeasurePrecision(Lab& lab, const std::function<std::unique_ptr<Lab>()>& lab_without_tf32,
                      const Bundle& bundle, TrialResults& results);

}  // namespace gemmrepro
