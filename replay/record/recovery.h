// Runs whose `record` is not there to see them end.
#pragma once

#include <string>
#include <vector>

#include "capture/bundling/retirement.h"
#include "replay/record/witness.h"

namespace gemmrepro {

// As CloseIfIdle(), and writes the run's counts into its bundles. A journal that is still there is
// taken to be that of a process that was killed.
std::optional<ClosedRun> CloseRunIfIdle(BundleStore& store, const Options& options,
                                        const Complain& warn, const Account* of_recorder = nullptr);

// For `record --recover`. Returns the bundles and packs that it has made.
std::vector<std::string> RecoverOrphans(const std::string& out, const Complain& warn);

// For the witness: waits for the recorder's processes to end, and then does what it would have.
// `child` is the command's process.
void InheritRecording(const RunFolder& run, const Options& options, Legacy legacy, int child);

}  // namespace gemmrepro
