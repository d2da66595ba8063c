#include "proto/write/writer.h"

#include <zstd.h>

#include <algorithm>
#include <deque>
#include <future>
#include <memory>
#include <thread>

#include "core/base/error.h"

namespace gemmrepro {
namespace {

constexpr int kManifestLevel = 12;
constexpr int kOperandLevel = 1;
constexpr size_t kMaxChunksInFlight = 6;

struct Frame {
  std::unique_ptr<char[]> bytes;  // NOLINT(*-avoid-c-arrays): left uninitialized.
  size_t size = 0;

  std::string_view view() const { return {bytes.get(), size}; }
};

Frame Compress(std::string_view bytes, int level) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) throw Error("out of memory");
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const size_t room = ZSTD_compressBound(bytes.size());
  Frame frame{std::make_unique_for_overwrite<char[]>(room)};  // NOLINT(*-avoid-c-arrays)
  frame.size = ZSTD_compress2(context.get(), frame.bytes.get(), room, bytes.data(), bytes.size());
  if (ZSTD_isError(frame.size) != 0)
    throw Error("cannot compress: {}", ZSTD_getErrorName(frame.size));
  return frame;
}

}  // namespace

BundleWriter::BundleWriter(const File& file, std::string_view manifest) : file_(file) {
  if (std::ssize(manifest) > kMaxManifestBytes)
    throw Error("the manifest would pass its limit of {}", ExactBytes(kMaxManifestBytes));
  const Frame frame = Compress(manifest, kManifestLevel);
  header_.manifest_bytes = manifest.size();
  header_.manifest_frame_bytes = frame.size;
  AddFrames(BytesOf(header_));
  AddFrames(frame.view());
}

void BundleWriter::AddFrames(std::string_view bytes) {
  file_.Write(bytes);
  header_.file_bytes += bytes.size();
}

void BundleWriter::AddOperand(std::string_view bytes) {
  const size_t in_flight =
      std::clamp<size_t>(std::thread::hardware_concurrency() + 1, 2, kMaxChunksInFlight);
  const auto policy = bytes.size() > kChunkBytes ? std::launch::async | std::launch::deferred
                                                 : std::launch::deferred;
  std::deque<std::future<Frame>> frames;
  while (!bytes.empty() || !frames.empty()) {
    while (!bytes.empty() && frames.size() < in_flight) {
      const std::string_view chunk = bytes.substr(0, kChunkBytes);
      bytes.remove_prefix(chunk.size());
      frames.push_back(std::async(policy, Compress, chunk, kOperandLevel));
    }
    const Frame frame = frames.front().get();
    frames.pop_front();
    AddFrames(BytesOf(ChunkHeader{.chunk_frame_bytes = static_cast<uint32_t>(frame.size)}));
    AddFrames(frame.view());
  }
}

int64_t BundleWriter::Finish() {
  file_.WriteAt(0, BytesOf(header_));
  return static_cast<int64_t>(header_.file_bytes);
}

}  // namespace gemmrepro
