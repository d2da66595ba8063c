// The last step of every command: evidence and a verdict become a Report, which is only ever
// rendered. Nothing reads one back to decide anything.
#pragma once

#include <string>

#include "proto/read/bundle.h"
#include "replay/lab/trial_results.h"
#include "replay/report/report.pb.h"

namespace gemmrepro {

// Diagnoses the bundle with what the trials have shown, and reports both.
pb::Report ReportOn(const std::string& command, const std::string& file, const Bundle& bundle,
                    const TrialResults& trials = {});
// The same, for a valid manifest that the caller can spare.
pb::Report ReportOn(const std::string& command, const std::string& file, pb::Manifest manifest,
                    const TrialResults& trials = {});

pb::Machine MachineOf(const pb::Hello& hello);

// The report of `inspect`. It shares the bundle's manifest, and lives as long as the bundle.
const pb::Report& InspectionReport(const std::string& file, Bundle& bundle);

}  // namespace gemmrepro
