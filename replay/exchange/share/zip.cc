#include "replay/exchange/share/zip.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <memory>
#include <optional>

#include "core/base/error.h"
#include "core/base/host_memory.h"

namespace gemmrepro {
namespace {

constexpr size_t kMaxZipEntries = 1000;

// minizip opens files by name, and these may have none.
std::string PathOf(const File& file) { return Format("/proc/self/fd/{}", file.descriptor()); }

// Nothing if the archive's current member is not a bundle.
std::optional<File> Extract(unzFile zip, int64_t limit) {
  const std::string_view magic = Magic();
  std::string chunk(magic.size(), '\0');
  const auto read = [&] {
    return unzReadCurrentFile(zip, chunk.data(), static_cast<unsigned>(chunk.size()));
  };
  if (unzOpenCurrentFile(zip) != UNZ_OK || read() != std::ssize(magic) || chunk != magic)
    return std::nullopt;
  File file = File::Anonymous();
  file.Write(magic);
  chunk.resize(kMiB);
  int got = 0;
  while ((got = read()) > 0) {
    file.Write({chunk.data(), static_cast<size_t>(got)});
    RequireHostMemory(file.Size());
    if (file.Size() > limit)
      throw Error("the zip archive unpacks to more than {}; unpack it yourself", RoundBytes(limit));
  }
  if (got < 0 || unzCloseCurrentFile(zip) != UNZ_OK) throw Error("the zip archive is damaged");
  return file;
}

}  // namespace

void WriteZip(const Bundle& bundle, std::string_view post, const File& output) {
  zipFile zip = zipOpen64(PathOf(output).c_str(), APPEND_STATUS_CREATE);
  bool sound = zip != nullptr;
  const auto begin = [&](const char* name, bool large) {
    const zip_fileinfo info{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    sound = sound &&
            zipOpenNewFileInZip64(zip, name, &info, nullptr, 0, nullptr, 0, nullptr, /*method=*/0,
                                  /*level=*/0, static_cast<int>(large)) == ZIP_OK;
  };
  const auto write = [&](std::string_view bytes) {
    sound = sound &&
            zipWriteInFileInZip(zip, bytes.data(), static_cast<unsigned>(bytes.size())) == ZIP_OK;
  };
  const int64_t size = bundle.file().Size();
  begin("README.md", false);
  write(post);
  begin("call.gemmrepro", size >= UINT32_MAX);
  for (int64_t at = 0; sound && at < size; at += kChunkBytes)
    write(bundle.file().ReadAt(at, kChunkBytes));
  if (zipClose(zip, nullptr) != ZIP_OK || !sound)
    throw Error("cannot write the zip archive: {}", ErrnoText(errno));
}

File Unzip(const File& archive) {
  const std::unique_ptr<void, int (*)(unzFile)> zip(unzOpen64(PathOf(archive).c_str()), unzClose);
  if (!zip) throw Error("the zip archive is damaged or cut short");
  unz_global_info64 info{};
  unzGetGlobalInfo64(zip.get(), &info);
  if (info.number_entry > kMaxZipEntries)
    throw Error("the zip archive has more than {} entries; unpack it yourself",
                Digits(kMaxZipEntries));
  std::optional<File> found;
  int step = unzGoToFirstFile(zip.get());
  for (size_t i = 0; i < info.number_entry && step == UNZ_OK;
       ++i, step = unzGoToNextFile(zip.get())) {
    // A bundle is compressed already, so an honest one grows little.
    std::optional<File> file = Extract(zip.get(), 4 * archive.Size() + 64 * kMiB);
    if (file && found) throw Error("the zip archive holds several bundles; unpack it and name one");
    if (file) found = std::move(file);
  }
  if (!found) throw Error("the zip archive holds no bundle");
  return std::move(*found);
}

}  // namespace gemmrepro
