// The blocks that a pack is made of. They are read here too, with no protobuf runtime, because the
// capture library merges the blocks of several processes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/file.h"
#include "proto/write/container.h"

namespace gemmrepro {

// The schema's PackBlock, with its manifests still encoded.
struct PackBlock {
  struct Member {
    uint64_t signature = 0;
    std::string name;
    std::string manifest;
  };

  std::string shared;
  std::vector<Member> calls;
};

// Its header and its frame. Throws Error if it passes a limit.
std::string EncodeBlock(const PackBlock& block);

// A block in a file, of which only the header has been read.
struct BlockPlace {
  int64_t start = 0;
  int64_t end = 0;
  BlockHeader header;
  std::vector<uint64_t> signatures;
};

// Nothing unless a whole block starts there.
std::optional<BlockPlace> BlockAt(const File& file, int64_t start);
// Throws Error if it is damaged.
PackBlock ReadPackBlock(const File& file, const BlockPlace& place);

}  // namespace gemmrepro
