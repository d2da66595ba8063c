#pragma once

#include <string>

#include "replay/report/document.h"
#include "replay/report/exchange.pb.h"

namespace gemmrepro {

// What `import` wrote into the folder.
Document ImportDocument(const pb::Imported& result, const std::string& folder);

}  // namespace gemmrepro
