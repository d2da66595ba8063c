// The bytes of a process's trace that are not in its file yet. They lie in the journal, so whoever
// retires that can still write them.
#pragma once

#include <array>
#include <atomic>
#include <string>

#include "capture/journal/event.h"
#include "core/base/arithmetic.h"

namespace gemmrepro {

// A ring for one writer and one reader.
class TraceSpool {
 public:
  static constexpr int64_t kBytes = kMiB;

  // Once, before the first bytes. The name has no folder.
  void NameFile(std::string_view name) { name_.Set(name); }
  // Returns how many of the bytes there was room for.
  size_t Push(std::string_view bytes);
  int64_t bytes_used() const { return static_cast<int64_t>(pushed_ - written_); }
  // Puts all that waits at its place in the file, so a kill in the middle of it does no harm.
  // Throws Error where it cannot.
  void WriteInto(const std::string& folder);

 private:
  FixedText<64> name_;
  std::atomic<uint64_t> pushed_;
  std::atomic<uint64_t> written_;
  std::array<char, kBytes> ring_;
};

}  // namespace gemmrepro
