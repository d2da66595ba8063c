// Makes the packs of a run from the parts that its processes wrote, with each call in them once.
#pragma once

#include <string>
#include <vector>

#include "capture/bundling/bundle_store.h"

namespace gemmrepro {

struct Packs {
  std::vector<std::string> paths;
  int64_t calls = 0;
  int64_t calls_in_parts = 0;  // With repeats.
};

// What does not fit, or cannot be written, is added to `counters` as lost.
Packs MergeParts(BundleStore& store, const Options& options, Counters& counters);

}  // namespace gemmrepro
