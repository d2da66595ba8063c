#pragma once

#include <functional>
#include <string>
#include <vector>

#include "replay/corpus/corpus.pb.h"
#include "replay/corpus/folder.h"
#include "replay/lab/pool.h"

namespace gemmrepro {

struct CorpusOptions {
  PoolOptions pool;
  std::vector<int> devices;  // Empty for all that are visible.
  int jobs = 1;              // Workers on each.
  // With the share that is done. One thread at a time calls it.
  std::function<void(double)> progress;
};

// Adds a case for each bundle on each kind of GPU. GPUs of one kind divide the bundles among them.
void ReplayCorpus(const CorpusFolder& folder, const std::vector<std::string>& names,
                  const CorpusOptions& options, pb::CorpusReport& report);

}  // namespace gemmrepro
