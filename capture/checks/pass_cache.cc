#include "capture/checks/pass_cache.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "core/base/file.h"
#include "core/call/number.h"
#include "core/system/environment.h"

namespace gemmrepro {
namespace {

// A key may lie anywhere in its bucket. The file is at most 8 MiB, and holds a million.
using Bucket = std::array<uint64_t, 8>;
constexpr uint64_t kBuckets = 8 * kMiB / sizeof(Bucket);
constexpr const char* kPassesFile = "/passes";

std::string CacheFolderOf(const Options& options) {
  return options.cache.empty() ? UserCacheFolder() : options.cache;
}

int64_t OffsetOf(uint64_t key) { return static_cast<int64_t>(key / 8 % kBuckets * sizeof(Bucket)); }

// Never 0, which is an empty place.
uint64_t CacheKeyOf(uint64_t stack_identity, uint64_t signature) {
  return Mix(stack_identity + Mix(signature)) | uint64_t{1} << 63;
}

Bucket BucketOf(const File& file, uint64_t key) {
  Bucket bucket{};
  const std::string bytes = file.ReadAt(OffsetOf(key), sizeof(Bucket));
  bytes.copy(reinterpret_cast<char*>(bucket.data()), sizeof(Bucket));
  return bucket;
}

}  // namespace

uint64_t StackIdentityOf(const Driver& cuda, int device, const Cublas& cublas) {
  const Environment stack = ObserveEnvironment(&cuda, {device});
  if (stack.libraries.empty() || stack.gpus.empty()) return 0;
  const Gpu& gpu = stack.gpus[0];
  const auto runtime = cublas.cublasLtGetCudartVersion;
  std::vector<std::string> facts = {Format(
      "{} {} {} {} {} {} {} {}", GEMMREPRO_VERSION, gpu.name, gpu.compute_capability, gpu.sms,
      gpu.mps, stack.driver_version, cublas.version, runtime != nullptr ? runtime() : 0)};
  for (const LibraryCopy& library : stack.libraries) {
    if (library.build_id.empty()) return 0;
    facts.push_back(library.build_id);
  }
  for (const auto& [name, value] : stack.variables) {
    if (name.starts_with("CUBLAS") || name.starts_with("NVIDIA") || name.starts_with("CUDA_MPS"))
      facts.push_back(Format("{}={}", name, value));
  }
  std::ranges::sort(facts);
  return std::hash<std::string>()(Join(facts, "\n"));
}

PassCache::PassCache(const Options& options, uint64_t stack_identity)
    : folder_(options.no_cache || stack_identity == 0 ? "" : CacheFolderOf(options)),
      stack_identity_(stack_identity) {}

bool PassCache::Has(uint64_t signature) const {
  const File file =
      folder_.empty() ? File() : File::TryOpen(folder_ + kPassesFile, O_RDONLY | O_NONBLOCK);
  const uint64_t key = CacheKeyOf(stack_identity_, signature);
  try {
    return file && std::ranges::count(BucketOf(file, key), key) > 0;
  } catch (const Error&) {
    return false;
  }
}

void PassCache::Set(uint64_t signature, bool has_passed) const {
  if (folder_.empty()) return;
  const auto open = [&] {
    return File::TryOpen(folder_ + kPassesFile, O_RDWR | O_CREAT | O_NONBLOCK, 0666);
  };
  File file = open();
  if (std::error_code ignored; !file && std::filesystem::create_directories(folder_, ignored))
    file = open();
  if (!file) return;
  const uint64_t key = CacheKeyOf(stack_identity_, signature);
  try {
    const Bucket bucket = BucketOf(file, key);
    const auto put = [&](size_t place, uint64_t value) {
      file.WriteAt(OffsetOf(key) + static_cast<int64_t>(place * sizeof(key)),
                   {reinterpret_cast<const char*>(&value), sizeof(value)});
    };
    if (!has_passed) {
      for (size_t place = 0; place < bucket.size(); ++place) {
        if (bucket[place] == key) put(place, 0);
      }
    } else if (std::ranges::count(bucket, key) == 0) {
      const size_t empty = std::ranges::find(bucket, 0) - bucket.begin();
      put(empty < bucket.size() ? empty : key % bucket.size(), key);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the call is tested again next time.
  }
}

}  // namespace gemmrepro
