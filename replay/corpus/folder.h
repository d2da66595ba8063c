// The files of a corpus.
#pragma once

#include <string>
#include <vector>

#include "proto/read/bundle.h"
#include "replay/corpus/expectations.h"

namespace gemmrepro {

class CorpusFolder {
 public:
  explicit CorpusFolder(std::string path) : path_(std::move(path)) {}

  // In order, from every folder under it, or linked there, that is not hidden. An expectation with
  // no bundle or with a wrong name counts, so that it is noticed. A pattern is a glob, or else any
  // part of a name.
  std::vector<std::string> Names(const std::vector<std::string>& wanted,
                                 const std::vector<std::string>& unwanted) const;
  std::string BundlePath(const std::string& name) const;
  std::string ExpectationsPath(const std::string& name) const;
  // These throw Error, naming the file.
  Bundle Open(const std::string& name) const;
  Expectations ExpectationsOf(const std::string& name) const;

 private:
  std::string path_;
};

}  // namespace gemmrepro
