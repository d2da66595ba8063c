#include "proto/write/pack_block.h"

#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "core/base/error.h"
#include "proto/write/wire.h"
#include "proto/write/zstd_frame.h"

namespace gemmrepro {
namespace {

constexpr int kBlockLevel = 3;
// What the header's own frame holds before the signatures.
constexpr int64_t kSizesBytes = sizeof(BlockHeader) - offsetof(BlockHeader, block_bytes);
constexpr int64_t kSignatureBytes = sizeof(uint64_t);

// Gives `take` the number and the bytes of each field that is a string or a message.
template <class Take>
void ForEachField(std::string_view message, const Take& take) {
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
    if (reader.wire_type() != protozero::pbf_wire_type::length_delimited) {
      reader.skip();
      continue;
    }
    const unsigned number = reader.tag();
    const protozero::data_view bytes = reader.get_view();
    take(number, std::string_view(bytes.data(), bytes.size()));
  }
}

PackBlock ParseBlock(std::string_view message) {
  PackBlock block;
  ForEachField(message, [&](unsigned number, std::string_view bytes) {
    if (number == field::PackBlock::shared) block.shared = bytes;
    if (number != field::PackBlock::calls) return;
    if (std::ssize(block.calls) == kMaxCallsInBlock) throw Error("a block is malformed");
    PackBlock::Member& call = block.calls.emplace_back();
    ForEachField(bytes, [&](unsigned inner, std::string_view value) {
      if (inner == field::PackedCall::name) call.name = value;
      if (inner == field::PackedCall::manifest) call.manifest = value;
    });
  });
  return block;
}

}  // namespace

std::string EncodeBlock(const PackBlock& block) {
  Wire wire;
  wire.Message(field::PackBlock::shared, block.shared);
  std::string signatures;
  for (const PackBlock::Member& call : block.calls) {
    signatures += BytesOf(call.signature);
    wire.Message(field::PackBlock::calls, Wire()
                                              .Bytes(field::PackedCall::name, call.name)
                                              .Message(field::PackedCall::manifest, call.manifest)
                                              .bytes());
  }
  if (std::ssize(wire.bytes()) > kMaxBlockBytes || std::ssize(block.calls) > kMaxCallsInBlock)
    throw Error("a block of a pack would pass its limit of {}", ExactBytes(kMaxBlockBytes));
  const ZstdFrame frame = Compress(wire.bytes(), kBlockLevel);
  const BlockHeader header{.frame_bytes = static_cast<uint32_t>(kSizesBytes + signatures.size()),
                           .block_bytes = static_cast<uint32_t>(wire.bytes().size()),
                           .block_frame_bytes = static_cast<uint32_t>(frame.size)};
  return std::string(BytesOf(header)).append(signatures).append(frame.view());
}

std::optional<BlockPlace> BlockAt(const File& file, int64_t start) {
  const std::string head = file.ReadAt(start, sizeof(BlockHeader));
  if (head.size() < sizeof(BlockHeader)) return std::nullopt;
  BlockPlace place{.start = start};
  BlockHeader& header = place.header;
  std::memcpy(static_cast<void*>(&header), head.data(), sizeof(header));
  const int64_t calls = (header.frame_bytes - kSizesBytes) / kSignatureBytes;
  const int64_t signatures_start = start + std::ssize(head);
  place.end = signatures_start + calls * kSignatureBytes + header.block_frame_bytes;
  if (header.frame_magic != BlockHeader().frame_magic || calls < 1 || calls > kMaxCallsInBlock ||
      header.block_bytes > kMaxBlockBytes || header.block_frame_bytes > 2 * kMaxBlockBytes ||
      place.end > file.Size())
    return std::nullopt;
  place.signatures.resize(calls);
  file.ReadAt(signatures_start, calls * kSignatureBytes)
      .copy(reinterpret_cast<char*>(place.signatures.data()), calls * kSignatureBytes);
  return place;
}

PackBlock ReadPackBlock(const File& file, const BlockPlace& place) {
  const int64_t frame_bytes = place.header.block_frame_bytes;
  std::string message(place.header.block_bytes, '\0');
  if (!Decompress(file.ReadAt(place.end - frame_bytes, frame_bytes), message))
    throw Error("a block fails its checksum");
  PackBlock block;
  try {
    block = ParseBlock(message);
  } catch (const protozero::exception&) {
    throw Error("a block is malformed");
  }
  if (block.calls.size() != place.signatures.size()) throw Error("a block is malformed");
  for (size_t i = 0; i < block.calls.size(); ++i) block.calls[i].signature = place.signatures[i];
  return block;
}

}  // namespace gemmrepro
