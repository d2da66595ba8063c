#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "core/base/error.h"

namespace gemmrepro {

// A private folder that is removed, with all in it, when this is destroyed.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "gemmrepro-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr)
      throw Error("cannot create {}: {}", path_, ErrnoText(errno));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace gemmrepro
