#include "capture/bundling/pack_merger.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "capture/bundling/signature_set.h"
#include "core/base/error.h"
#include "proto/write/pack_block.h"

namespace gemmrepro {
namespace {

class PackMerger {
 public:
  PackMerger(BundleStore& store, const Options& options, Counters& counters)
      : store_(store), counters_(counters), bytes_left_(options.max_bytes) {
    const Ledger& ledger = store.Read();
    bytes_left_ -= ledger.bytes();
    for (const Ledger::Listed& bundle : ledger.All()) seen_.Add(bundle.signature);
  }

  // A part ends at its first block that is not whole: its writer was killed there.
  void AddPart(const File& part) {
    for (auto place = BlockAt(part, 0); place; place = BlockAt(part, place->end)) {
      packs_.calls_in_parts += std::ssize(place->signatures);
      const std::vector<size_t> wanted = TakeNewCalls(place->signatures);
      if (wanted.empty()) continue;
      try {
        Append(BlockOf(part, *place, wanted), std::ssize(wanted));
      } catch (const Error&) {
        store_.Lose(Counter::kUnwritable, counters_, std::ssize(wanted));
      }
    }
  }

  Packs Finish() {
    ClosePack();
    return std::move(packs_);
  }

 private:
  std::vector<size_t> TakeNewCalls(const std::vector<uint64_t>& signatures) {
    std::vector<size_t> indices;
    for (size_t i = 0; i < signatures.size(); ++i) {
      if (seen_.Has(signatures[i])) continue;
      if (packs_.calls + header_.calls + std::ssize(indices) >= kMostPackedCalls) {
        store_.Lose(Counter::kOverPackLimit, counters_);
        continue;
      }
      seen_.Add(signatures[i]);
      indices.push_back(i);
    }
    return indices;
  }

  static std::string BlockOf(const File& part, const BlockPlace& place,
                             const std::vector<size_t>& wanted) {
    if (wanted.size() == place.signatures.size())
      return part.ReadAt(place.start, place.end - place.start);
    PackBlock whole = ReadPackBlock(part, place);
    PackBlock block{std::move(whole.shared)};
    for (const size_t index : wanted) block.calls.push_back(std::move(whole.calls[index]));
    return EncodeBlock(block);
  }

  // Another run's pack is never replaced.
  std::string FreePath() const {
    for (int number = 1;; ++number) {
      std::string path =
          std::filesystem::path(store_.run().out()) /
          Format("calls-{}-{}{}", store_.run().identity().id, number, kPackExtension);
      if (access(path.c_str(), F_OK) != 0) return path;
    }
  }

  void Append(std::string_view block, int64_t calls) {
    if (header_.calls + calls > kMaxCallsInPack) ClosePack();
    const int64_t bytes = std::ssize(block) + (output_ ? 0 : sizeof(PackHeader));
    if (bytes > bytes_left_) return store_.Lose(Counter::kOverMaxBytes, counters_, calls);
    if (!output_) output_.emplace(store_.run().NewDraft(), 0666);
    output_->file().WriteAt(static_cast<int64_t>(header_.file_bytes), block);
    bytes_left_ -= bytes;
    header_.file_bytes += block.size();
    header_.calls += calls;
  }

  void ClosePack() {
    try {
      if (header_.calls > 0) {
        output_->file().WriteAt(0, BytesOf(header_));
        const std::string path = FreePath();
        output_->CommitAs(path);
        packs_.paths.push_back(path);
        packs_.calls += header_.calls;
      }
    } catch (const Error&) {
      store_.Lose(Counter::kUnwritable, counters_, header_.calls);
    }
    output_.reset();
    header_ = {.file_bytes = sizeof(PackHeader)};
  }

  BundleStore& store_;
  Counters& counters_;
  int64_t bytes_left_;
  SignatureSet seen_;
  std::optional<AtomicFile> output_;
  PackHeader header_{.file_bytes = sizeof(PackHeader)};
  Packs packs_;
};

}  // namespace

Packs MergeParts(BundleStore& store, const Options& options, Counters& counters) {
  const std::vector<std::string> parts = store.run().AllFiles(RunFolder::kPart);
  if (parts.empty()) return {};
  PackMerger merger(store, options, counters);
  for (const std::string& path : parts) {
    if (const File part = File::TryOpen(path, O_RDONLY)) merger.AddPart(part);
  }
  return merger.Finish();
}

}  // namespace gemmrepro
