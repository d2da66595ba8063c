// Choosing releases of cuBLAS: by --cublas, and for `bisect --versions`.
#pragma once

#include "replay/cli/commands.h"
#include "replay/lab/pool.h"
#include "replay/report/report.pb.h"
#include "replay/search/experiment.h"

namespace gemmrepro {

// A version such as "12.8" becomes the place of that release, which may have to be fetched.
// Anything else, and a file or folder of that name, stays as it is.
std::string ResolvedCublas(const std::string& given);

// Adds to a report the releases in which the call fails, and sets its exit status by them.
void AddVersions(const BundleArguments& arguments, const PoolOptions& options,
                 const Specimen& specimen, pb::Report& report);

}  // namespace gemmrepro
