// The bundles of a folder or a pack, for a command that works on one call. That is the first that
// fails. `bisect` tries its workaround on the others.
#pragma once

#include <string>
#include <vector>

#include "proto/read/bundle.h"
#include "replay/corpus/folder.h"
#include "replay/search/bisect.h"

namespace gemmrepro {

class BundleFolder {
 public:
  // Throws Error if it holds no bundle.
  explicit BundleFolder(const std::string& path);

  // Runs each once. Until then, and if none fails, the subject is the first.
  // Throws Error for one that cannot be opened.
  void ReplayAll(Lab& lab);
  Bundle OpenSubject() const { return folder_.Open(names_[subject_]); }
  // All that fail, and the first thousand that pass. They read their operands through this object.
  std::vector<Companion> Companions() const;
  int64_t size() const { return std::ssize(names_); }
  int64_t failures() const { return failures_; }
  int64_t undecided() const { return undecided_; }

 private:
  struct Replayed {
    size_t index = 0;
    Companion companion;
  };

  CorpusFolder folder_;
  std::vector<std::string> names_;
  std::vector<Bundle> with_operands_;
  std::vector<Replayed> kept_;
  size_t subject_ = 0;
  int64_t failures_ = 0;
  int64_t undecided_ = 0;
};

}  // namespace gemmrepro
