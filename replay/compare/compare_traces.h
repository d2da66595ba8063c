// Compares two traced runs, process by process.
#pragma once

#include <string>

#include "replay/compare/trace_comparison.pb.h"

namespace gemmrepro {

// Whether it is a folder, or a file with a trace's name or first bytes.
bool NamesTraces(const std::string& path);

// Each path is a run's folder, or one trace. Throws Error where one has no trace that can be read.
pb::TraceComparison CompareTraces(const std::string& first, const std::string& second);

}  // namespace gemmrepro
