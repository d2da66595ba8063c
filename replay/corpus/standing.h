// Holds one bundle to its expectation.
#pragma once

#include <functional>

#include "proto/read/bundle.h"
#include "replay/corpus/corpus.pb.h"
#include "replay/corpus/folder.h"
#include "replay/lab/lab.h"

namespace gemmrepro {

Platform PlatformOf(const pb::Hello& hello);
// "NVIDIA H100 80GB HBM3 (compute capability 9.0) with cuBLAS 13.1.0".
std::string PlatformText(const Platform& platform);

// Neither of these throws: trouble with one bundle is that case's result.
// `lab_for` gives a lab that has the bundle's variables.
pb::Case ReplayCase(const CorpusFolder& folder, const std::string& name, const pb::Hello& hello,
                    const std::function<Lab&(const Bundle&)>& lab_for);
// With no GPU: the files are sound, and the bundle alone gives the expected cause.
pb::Case CheckCase(const CorpusFolder& folder, const std::string& name);

}  // namespace gemmrepro
