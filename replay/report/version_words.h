#pragma once

#include "replay/report/document.h"
#include "replay/search/version_bisect.h"

namespace gemmrepro {

// `missing` says what kept releases from being listed.
pb::Versions VersionsInWords(const VersionsFound& found, const std::vector<std::string>& missing);
// Of a report that has `versions`.
Document VersionsDocument(const pb::Report& report);

}  // namespace gemmrepro
