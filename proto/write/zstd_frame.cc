#include "proto/write/zstd_frame.h"

#include <zstd.h>

#include "core/base/error.h"

namespace gemmrepro {
namespace {

// A frame with no checksum could turn into other bytes unnoticed.
bool HasChecksum(std::string_view frame) {
  return frame.size() > 4 && frame.starts_with("\x28\xB5\x2F\xFD") && (frame[4] & 0x04) != 0;
}

}  // namespace

ZstdFrame Compress(std::string_view bytes, int level) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) throw Error("out of memory");
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const size_t room = ZSTD_compressBound(bytes.size());
  ZstdFrame frame{std::make_unique_for_overwrite<char[]>(room)};  // NOLINT(*-avoid-c-arrays)
  frame.size = ZSTD_compress2(context.get(), frame.bytes.get(), room, bytes.data(), bytes.size());
  if (ZSTD_isError(frame.size) != 0)
    throw Error("cannot compress: {}", ZSTD_getErrorName(frame.size));
  return frame;
}

bool Decompress(std::string_view frame, std::span<char> bytes) {
  return HasChecksum(frame) &&
         ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size()) == bytes.size();
}

}  // namespace gemmrepro
