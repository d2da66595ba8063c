// What `inspect` says of a pack.
#pragma once

#include <string>

#include "proto/read/pack.h"
#include "replay/report/document.h"

namespace gemmrepro {

pb::Report PackReport(const std::string& path, const PackReader& pack);
Document PackDocument(const pb::Report& report);

}  // namespace gemmrepro
