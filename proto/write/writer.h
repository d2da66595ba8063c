#pragma once

#include <string_view>

#include "core/base/file.h"
#include "proto/write/container.h"

namespace gemmrepro {

// Writes the container into an empty file: the manifest, then each operand that it lists.
class BundleWriter {
 public:
  BundleWriter(const File& file, std::string_view manifest);

  // Compresses a few chunks at a time, on several threads.
  void AddOperand(std::string_view bytes);
  // OperandData frames as another bundle holds them.
  void AddFrames(std::string_view bytes);
  // Returns the file's size.
  int64_t Finish();

 private:
  const File& file_;
  FileHeader header_;
};

}  // namespace gemmrepro
