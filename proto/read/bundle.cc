#include "proto/read/bundle.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/stubs/logging.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>

#include "core/base/error.h"
#include "proto/read/convert.h"
#include "proto/read/manifest.h"
#include "proto/read/pack.h"
#include "proto/write/writer.h"
#include "proto/write/zstd_frame.h"

namespace gemmrepro {
namespace {

constexpr int kMaxNesting = 16;
constexpr size_t kChunksAhead = 4;  // each is decompressed on a thread of its own
constexpr auto kIgnore = [](const pb::Operand&, int64_t, std::string_view) {};

}  // namespace

Bundle::Bundle(File file, std::string name) : file_(std::move(file)), name_(std::move(name)) {
  try {
    ReadManifest();
  } catch (const Error& error) {
    throw Error("{}: {}", name_, error.what());
  }
}

Bundle Bundle::Open(const std::string& path) {
  if (const std::optional<std::string> pack = PackThatHolds(path))
    return PackReader(*pack).Open(path);
  return {File::OpenPlain(path), path};
}

Bundle Bundle::Make(pb::Manifest manifest, std::span<const OperandData> operands, File file) {
  manifest.clear_operands();
  for (const OperandData& operand : operands) {
    pb::Operand& listed = *manifest.add_operands();
    listed.set_role(std::string(InfoOf(operand.role).name));
    listed.set_group(operand.part);
    listed.set_output(operand.output);
    listed.set_bytes(std::ssize(operand.bytes));
  }
  BundleWriter writer(file, manifest.SerializeAsString());
  for (const OperandData& operand : operands)
    writer.AddOperand({operand.bytes.data(), operand.bytes.size()});
  writer.Finish();
  return {std::move(file), "the new bundle"};
}

void Bundle::ReadManifest() {
  const std::string head = file_.ReadAt(0, sizeof(FileHeader));
  const std::string_view magic = Magic();
  if (head.empty()) throw Error("the file is empty");
  if (!magic.starts_with(std::string_view(head).substr(0, magic.size()))) {
    throw Error("{}", head.starts_with(magic.substr(0, 17))
                          ? "the bundle was damaged by a transfer as text"
                          : "not a gemmrepro bundle");
  }
  if (head.size() < sizeof(FileHeader))
    throw Error("the bundle is cut short after {}", Count(std::ssize(head), "byte"));
  std::memcpy(static_cast<void*>(&header_), head.data(), sizeof(header_));
  if (header_.oldest_format > kFormatVersion) {
    const auto& release = header_.oldest_release;
    throw Error("the bundle has format {}, which needs gemmrepro {}.{}.{} or later; this is {}",
                header_.format, release[0], release[1], release[2], GEMMREPRO_VERSION);
  }
  if (std::max(header_.manifest_bytes, header_.manifest_frame_bytes) > kMaxManifestBytes) {
    throw Error("the bundle is damaged, or its manifest is past the limit of {}",
                ExactBytes(kMaxManifestBytes));
  }
  const std::string frame = file_.ReadAt(sizeof(FileHeader), header_.manifest_frame_bytes);
  if (frame.size() < header_.manifest_frame_bytes)
    throw Error("the bundle is cut short after {}", Count(file_.Size(), "byte"));
  std::string bytes(header_.manifest_bytes, '\0');
  if (!Decompress(frame, bytes))
    throw Error("the bundle is damaged: its manifest fails its checksum");
  const google::protobuf::LogSilencer quiet;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  input.SetRecursionLimit(kMaxNesting);
  if (!manifest_->ParseFromCodedStream(&input) || !input.ConsumedEntireMessage())
    throw Error("the bundle's manifest is malformed");
  Validate(*manifest_);
}

const Case& Bundle::calls() const {
  if (!calls_) calls_ = ReadCase(*manifest_);
  return *calls_;
}

void Bundle::RequireWhole() const {
  if (static_cast<uint64_t>(file_.Size()) >= header_.file_bytes) return;
  throw Error("{}: the bundle is cut short: it has {} of {} bytes", name_, Digits(file_.Size()),
              Digits(static_cast<int64_t>(header_.file_bytes)));
}

void Bundle::RequireSound() const { ReadOperands(kIgnore); }

void Bundle::ReadChunks(const Place& place, const Take& take) const {
  RequireWhole();
  int64_t position = sizeof(FileHeader) + header_.manifest_frame_bytes;
  const auto damaged = [this](const pb::Operand& operand) {
    return Error("{}: the bundle is damaged: operand \"{}\" fails its checksum", name_,
                 operand.role());
  };
  struct Pending {
    const pb::Operand* operand;
    int64_t offset;
    std::span<char> bytes;
    std::future<void> done;
  };
  std::deque<Pending> pending;
  const auto take_oldest = [&] {
    Pending& oldest = pending.front();
    oldest.done.get();
    take(*oldest.operand, oldest.offset, {oldest.bytes.data(), oldest.bytes.size()});
    pending.pop_front();
  };
  for (const pb::Operand& operand : manifest_->operands()) {
    for (int64_t offset = 0; offset < operand.bytes(); offset += kChunkBytes) {
      ChunkHeader header;
      const std::string head = file_.ReadAt(position, sizeof(header));
      const bool framed =
          head.size() == sizeof(header) && head.starts_with(BytesOf(header).substr(0, 8));
      if (framed) std::memcpy(static_cast<void*>(&header), head.data(), sizeof(header));
      position += sizeof(header);
      if (!framed || header.chunk_frame_bytes > ZSTD_compressBound(kChunkBytes)) {
        while (!pending.empty()) take_oldest();
        throw damaged(operand);
      }
      const std::span<char> bytes =
          place(operand, offset, std::min(kChunkBytes, operand.bytes() - offset));
      const auto read = [this, &damaged, &operand, bytes, position, header] {
        if (!Decompress(file_.ReadAt(position, header.chunk_frame_bytes), bytes))
          throw damaged(operand);
      };
      // A thread costs more than a small chunk does.
      const auto policy = bytes.size() >= kMiB ? std::launch::async : std::launch::deferred;
      pending.push_back({&operand, offset, bytes, std::async(policy, read)});
      position += header.chunk_frame_bytes;
      if (pending.size() > kChunksAhead) take_oldest();
    }
  }
  while (!pending.empty()) take_oldest();
}

void Bundle::ReadOperands(const Take& take) const {
  std::array<std::vector<char>, kChunksAhead + 1> buffers;
  size_t next = 0;
  const auto place = [&](const pb::Operand&, int64_t, int64_t size) {
    std::vector<char>& buffer = buffers[next++ % buffers.size()];
    buffer.resize(size);
    return std::span(buffer);
  };
  ReadChunks(place, take);
}

void Bundle::ReadOperands(const Operands& operands) const {
  const auto place = [&](const pb::Operand& stored, int64_t offset, int64_t size) {
    const OperandData* operand =
        operands.Find(stored.group(), FindRole(stored.role()).value_or(Role::workspace));
    if (operand == nullptr || std::ssize(operand->bytes) != stored.bytes())
      throw Error("{}: its operands do not fit the call", name_);
    return operand->bytes.subspan(offset, size);
  };
  ReadChunks(place, kIgnore);
}

void Bundle::WriteWith(const pb::Manifest& manifest, const File& output) const {
  BundleWriter writer(output, manifest.SerializeAsString());
  if (manifest.operands_size() > 0) {
    RequireSound();
    const auto end = static_cast<int64_t>(header_.file_bytes);
    for (int64_t at = sizeof(FileHeader) + header_.manifest_frame_bytes; at < end;
         at += kChunkBytes) {
      writer.AddFrames(file_.ReadAt(at, std::min(kChunkBytes, end - at)));
    }
  }
  writer.Finish();
}

Bundle Bundle::With(const pb::Manifest& manifest) const {
  File file = File::Anonymous();
  WriteWith(manifest, file);
  return {std::move(file), name_};
}

void Bundle::SaveWith(const pb::Manifest& manifest, const std::string& path) const {
  AtomicFile output(path, FileModeFor(manifest));
  try {
    WriteWith(manifest, output.file());
  } catch (const Error& error) {
    throw Error("cannot write {}: {}", path, error.what());
  }
  output.Commit();
}

}  // namespace gemmrepro
