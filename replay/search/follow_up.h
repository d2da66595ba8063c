// The trials that one run of each call leaves to be made before a verdict can be trusted.
#pragma once

#include "proto/read/bundle.h"
#include "replay/lab/lab.h"
#include "replay/lab/trial_results.h"

namespace gemmrepro {

// A call may fault only now and then. Where the program ended badly and each call has just run
// cleanly, this repeats them for up to two seconds. One that fails becomes the result.
void RepeatSuspects(Lab& lab, const Bundle& bundle, TrialResults& results);

// Of a call that passes here, and that nobody checked in the program: finds whether the output that
// was stored there is wrong.
void CheckStoredOutput(const Bundle& bundle, TrialResults& results);

// Of a replay that failed: finds whether it does so each time, whether other calls fail too, and
// which terms a wrong result has lost.
void ExamineFailure(Lab& lab, const Bundle& bundle, TrialResults& results);

}  // namespace gemmrepro
