#include "proto/read/pack.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "core/base/error.h"
#include "proto/write/writer.h"

namespace gemmrepro {
namespace {

// A stranger's pack chooses no folder, and puts nothing odd into a command that is suggested.
std::string MemberName(int64_t number, std::string stem) {
  constexpr size_t kLongestStem = 200;
  stem.resize(std::min(stem.size(), kLongestStem));
  std::ranges::replace_if(
      stem, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return Format("{:06}-{}", number, stem);
}

}  // namespace

PackReader::PackReader(File file, std::string name)
    : file_(std::move(file)), name_(std::move(name)) {
  try {
    ReadHeaders();
  } catch (const Error& error) {
    throw Error("{}: {}", name_, error.what());
  }
}

void PackReader::ReadHeaders() {
  const std::string head = file_.ReadAt(0, sizeof(PackHeader));
  if (!head.starts_with(PackMagic())) throw Error("not a gemmrepro pack");
  if (head.size() < sizeof(PackHeader))
    throw Error("the pack is cut short after {}", Count(std::ssize(head), "byte"));
  std::memcpy(static_cast<void*>(&header_), head.data(), sizeof(header_));
  if (header_.oldest_format > kFormatVersion) {
    throw Error("the pack has format {}, which needs a later gemmrepro than {}", header_.format,
                GEMMREPRO_VERSION);
  }
  if (static_cast<uint64_t>(file_.Size()) < header_.file_bytes) {
    throw Error("the pack is cut short: it has {} of {} bytes", Digits(file_.Size()),
                Digits(static_cast<int64_t>(header_.file_bytes)));
  }
  if (size() < 1 || size() > kMaxCallsInPack)
    throw Error("the pack is damaged, or has more than {} calls", Digits(kMaxCallsInPack));
  Block next{.start = sizeof(PackHeader)};
  while (next.calls_before < size()) {
    const std::optional<BlockPlace> place = BlockAt(file_, next.start);
    if (!place) break;
    blocks_.push_back(next);
    next = {place->end, next.calls_before + std::ssize(place->signatures)};
  }
  if (next.calls_before != size() || static_cast<uint64_t>(next.start) != header_.file_bytes)
    throw Error("the pack is damaged: its blocks do not fit its header");
}

PackBlock PackReader::Read(const Block& block) const {
  try {
    const std::optional<BlockPlace> place = BlockAt(file_, block.start);
    if (!place) throw Error("it changed while it was read");
    return ReadPackBlock(file_, *place);
  } catch (const Error& error) {
    throw Error("{}: the pack is damaged: {}", name_, error.what());
  }
}

std::vector<std::string> PackReader::Names() const {
  std::vector<std::string> names;
  for (const Block& block : blocks_) {
    for (PackBlock::Member& call : Read(block).calls)
      names.push_back(MemberName(std::ssize(names) + 1, std::move(call.name)));
  }
  return names;
}

Bundle PackReader::Open(const std::string& path) const {
  std::string_view asked = std::string_view(path).substr(path.rfind('/') + 1);
  if (asked.ends_with(kExtension)) asked.remove_suffix(kExtension.size());
  const std::optional<int64_t> number = ParseInteger(asked.substr(0, asked.find('-')));
  if (!number || *number < 1 || *number > size())
    throw Error("{}: the pack's calls are numbered from 1 to {}", path, size());
  const Block& block = *(std::ranges::lower_bound(blocks_, *number, {}, &Block::calls_before) - 1);

  std::unique_lock lock(mutex_);
  if (last_block_ != &block) last_read_ = Read(block);
  last_block_ = &block;
  const PackBlock::Member& call = last_read_.calls.at(*number - 1 - block.calls_before);
  if (const std::string name = MemberName(*number, call.name);
      Contains(asked, "-") && asked != name)
    throw Error("{}: the pack's call {} is {}", path, *number, name);
  // To put two messages end to end is to merge them.
  const std::string manifest = last_read_.shared + call.manifest;
  lock.unlock();
  File bundle = File::Anonymous();
  BundleWriter(bundle, manifest).Finish();
  return {std::move(bundle), path};
}

bool IsPackFile(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         ReadHead(path, PackMagic().size()) == PackMagic();
}

std::optional<std::string> PackThatHolds(const std::string& path) {
  std::string above = std::filesystem::path(path).parent_path();
  return IsPackFile(above) ? std::optional(std::move(above)) : std::nullopt;
}

}  // namespace gemmrepro
