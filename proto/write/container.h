// The layouts of a .gemmrepro file and of a .gemmpack file, which docs/format.md specifies.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/base/arithmetic.h"

namespace gemmrepro {

inline constexpr uint16_t kFormatVersion = 1;
inline constexpr std::string_view kExtension = ".gemmrepro";

inline constexpr int64_t kChunkBytes = 8 * kMiB;
inline constexpr int64_t kMaxManifestBytes = 2 * kMiB;
// In all of a manifest's lists together.
inline constexpr int64_t kMaxListEntries = 100'000;
// Of a longer pointer array only this many are described.
inline constexpr size_t kMaxDescribedElements = 1024;
inline constexpr int kMaxEvents = 1024;

// Both headers are skippable zstd frames, so `zstd -d` reads a bundle as it is.
struct FileHeader {
  uint32_t frame_magic = 0x184D2A57;
  uint32_t frame_bytes = 48;
  std::array<char, 12> magic = {'g', 'e', 'm', 'm', 'r', 'e', 'p', 'r', 'o', '\r', '\n', '\0'};
  uint16_t format = kFormatVersion;
  // The oldest format whose readers understand this file, and the first release that is one.
  uint16_t oldest_format = 1;
  std::array<uint16_t, 4> oldest_release = {0, 1, 0, 0};
  uint32_t manifest_bytes = 0;
  uint32_t manifest_frame_bytes = 0;
  uint64_t file_bytes = 0;
  uint64_t reserved = 0;
};
static_assert(sizeof(FileHeader) == 56);

// Stands before each frame of an operand.
struct ChunkHeader {
  uint32_t frame_magic = 0x184D2A58;
  uint32_t frame_bytes = 4;
  uint32_t chunk_frame_bytes = 0;
};

inline constexpr std::string_view kPackExtension = ".gemmpack";
inline constexpr int64_t kMaxCallsInPack = 250'000;
inline constexpr int64_t kMaxCallsInBlock = 512;
inline constexpr int64_t kMaxBlockBytes = 4 * kMiB;

struct PackHeader {
  uint32_t frame_magic = 0x184D2A59;
  uint32_t frame_bytes = 32;
  std::array<char, 16> magic = {'g', 'e', 'm', 'm', 'r', 'e', 'p',  'r',
                                'o', ' ', 'p', 'a', 'c', 'k', '\r', '\n'};
  uint16_t format = kFormatVersion;
  uint16_t oldest_format = 1;
  uint32_t calls = 0;
  uint64_t file_bytes = 0;
};
static_assert(sizeof(PackHeader) == 40);

// Stands before each block of a pack. Its frame goes on with a signature for each call.
struct BlockHeader {
  uint32_t frame_magic = 0x184D2A5A;
  uint32_t frame_bytes = 0;
  uint32_t block_bytes = 0;
  uint32_t block_frame_bytes = 0;
};

template <class Header>
std::string_view BytesOf(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof(header)};
}

// What every bundle begins with.
inline std::string_view Magic() {
  static constexpr FileHeader kHeader;
  return BytesOf(kHeader).substr(0, offsetof(FileHeader, format));
}

inline std::string_view PackMagic() {
  static constexpr PackHeader kHeader;
  return BytesOf(kHeader).substr(0, offsetof(PackHeader, format));
}

}  // namespace gemmrepro
