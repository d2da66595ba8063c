#pragma once

#include <span>
#include <string>

#include "proto/read/bundle.h"

namespace gemmrepro {

// A file, a call in a pack, or stdin for "-", whose start has been read to tell what it holds.
class Input {
 public:
  explicit Input(const std::string& path);

  const std::string& name() const { return name_; }
  // As itself, in a zip archive, as editable JSON, or as the block in a post.
  bool HoldsBundle() const;
  Bundle TakeBundle();
  // From the start on; 0 at the end.
  size_t Read(std::span<char> into);

 private:
  File Seekable();

  std::string name_;
  File file_;
  std::string head_;
  size_t head_read_ = 0;
};

inline Bundle OpenInput(const std::string& path) { return Input(path).TakeBundle(); }
// Throws Error for "-".
void RefuseStdout(const std::string& output);
// The same, and if writing `output` would replace `input`, or cannot succeed.
void CheckOutput(const std::string& input, const std::string& output);
// For the file of a report, if one is named. An old one is removed, so that it cannot pass for the
// result of a run that then dies.
void PrepareReport(const std::string& path);

}  // namespace gemmrepro
