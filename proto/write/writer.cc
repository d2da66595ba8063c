#include "proto/write/writer.h"

#include <algorithm>
#include <deque>
#include <future>
#include <thread>

#include "core/base/error.h"
#include "proto/write/zstd_frame.h"

namespace gemmrepro {
namespace {

constexpr int kManifestLevel = 12;
constexpr int kOperandLevel = 1;
constexpr size_t kMaxChunksInFlight = 6;

}  // namespace

BundleWriter::BundleWriter(const File& file, std::string_view manifest) : file_(file) {
  if (std::ssize(manifest) > kMaxManifestBytes)
    throw Error("the manifest would pass its limit of {}", ExactBytes(kMaxManifestBytes));
  const ZstdFrame frame = Compress(manifest, kManifestLevel);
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
  std::deque<std::future<ZstdFrame>> frames;
  while (!bytes.empty() || !frames.empty()) {
    while (!bytes.empty() && frames.size() < in_flight) {
      const std::string_view chunk = bytes.substr(0, kChunkBytes);
      bytes.remove_prefix(chunk.size());
      frames.push_back(std::async(policy, Compress, chunk, kOperandLevel));
    }
    const ZstdFrame frame = frames.front().get();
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
