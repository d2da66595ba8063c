// One zstd frame with a checksum, the unit of both file formats.
#pragma once

#include <memory>
#include <span>
#include <string_view>

namespace gemmrepro {

struct ZstdFrame {
  std::unique_ptr<char[]> bytes;  // NOLINT(*-avoid-c-arrays): left uninitialized.
  size_t size = 0;

  std::string_view view() const { return {bytes.get(), size}; }
};

ZstdFrame Compress(std::string_view bytes, int level);
// False unless the frame fills `bytes` exactly, and passes its checksum.
bool Decompress(std::string_view frame, std::span<char> bytes);

}  // namespace gemmrepro
