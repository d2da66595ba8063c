// The report of `diff` on two traced runs.
#pragma once

#include "replay/report/document.h"

namespace gemmrepro {

pb::Report TraceReport(pb::TraceComparison traces);
Document TraceDocument(const pb::Report& report);

}  // namespace gemmrepro
