// A pack holds many calls with no operands. It reads like a folder of bundles, and each of its
// calls has a path such as "calls.gemmpack/000017-cublasSgemm-8x8x8-1a2b3c4d.gemmrepro", or for
// short "calls.gemmpack/17".
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "proto/read/bundle.h"
#include "proto/write/pack_block.h"

namespace gemmrepro {

// Safe from any thread. Everything throws Error, naming the file, where it is damaged.
class PackReader {
 public:
  PackReader(File file, std::string name);
  explicit PackReader(const std::string& path) : PackReader(File::OpenPlain(path), path) {}

  int64_t size() const { return header_.calls; }
  // Of its calls, in order and with no extension.
  std::vector<std::string> Names() const;
  // The call that the last part of `path` names. Calls open fastest in their order.
  Bundle Open(const std::string& path) const;

 private:
  struct Block {
    int64_t start = 0;
    int64_t calls_before = 0;
  };

  void ReadHeaders();
  PackBlock Read(const Block& block) const;

  File file_;
  std::string name_;
  PackHeader header_;
  std::vector<Block> blocks_;
  mutable std::mutex mutex_;
  mutable const Block* last_block_ = nullptr;
  mutable PackBlock last_read_;
};

// By its first bytes, whatever its name.
bool IsPackFile(const std::string& path);
// The pack's path, if `path` is that of a call in one.
std::optional<std::string> PackThatHolds(const std::string& path);

}  // namespace gemmrepro
