#include "replay/share/forms.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/error.h"
#include "proto/writer.h"
#include "replay/report/json.h"
#include "replay/share/block.h"

namespace gemmrepro {
namespace {

constexpr int64_t kMaxJsonOperandBytes = 256 * kMiB;

// minizip opens files by name, and these may have none.
std::string PathOf(const File& file) { return Format("/proc/self/fd/{}", file.descriptor()); }

// Nothing if the archive's current member is not a bundle.
std::optional<File> Extract(unzFile zip, int64_t limit) {
  const FileHeader header;
  const std::string_view magic = BytesOf(header).substr(0, offsetof(FileHeader, format));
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
    if (file.Size() > limit)
      throw Error("the zip archive unpacks to more than {}; unpack it yourself", RoundBytes(limit));
  }
  if (got < 0 || unzCloseCurrentFile(zip) != UNZ_OK) throw Error("the zip archive is damaged");
  return file;
}

}  // namespace

Bundle Rewritten(const Bundle& bundle, const pb::Manifest& manifest) {
  File file = File::Anonymous();
  bundle.WriteWith(manifest, file);
  return {std::move(file), bundle.name()};
}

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
  std::optional<File> found;
  for (int step = unzGoToFirstFile(zip.get()); step == UNZ_OK; step = unzGoToNextFile(zip.get())) {
    // A bundle is compressed already, so an honest one grows little.
    std::optional<File> file = Extract(zip.get(), 4 * archive.Size() + 64 * kMiB);
    if (file && found) throw Error("the zip archive holds several bundles; unpack it and name one");
    if (file) found = std::move(file);
  }
  if (!found) throw Error("the zip archive holds no bundle");
  return std::move(*found);
}

std::string EditableJson(const Bundle& bundle) {
  int64_t total = 0;
  for (const pb::Operand& operand : bundle.manifest().operands())
    total = Plus(total, operand.bytes());
  if (total > kMaxJsonOperandBytes) {
    throw Error("{} of operands are too many for JSON; drop them with --strip, or use --to npy",
                RoundBytes(total));
  }
  const auto& operands = bundle.manifest().operands();
  std::vector<std::string> data(operands.size());
  int index = 0;
  bundle.ReadOperands([&](const pb::Operand& operand, int64_t /*offset*/, std::string_view chunk) {
    while (&operands[index] != &operand) ++index;
    data[index] += chunk;
  });
  for (std::string& bytes : data) bytes = Base64(bytes);
  return ToJson(bundle.manifest(), "operand_data", data);
}

bool IsEditableJson(std::string_view head) {
  const size_t first = head.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string_view::npos && head[first] == '{' && Contains(head, "\"events\"") &&
         Contains(head, "\"entry\"");
}

File FromEditableJson(std::string_view text) {
  pb::Manifest manifest;
  const std::vector<std::string> data = FromJson(text, manifest, "operand_data");
  if (std::ssize(data) != manifest.operands_size())
    throw Error("operands and operand_data differ in length");
  File file = File::Anonymous();
  BundleWriter writer(file, manifest.SerializeAsString());
  for (int i = 0; i < manifest.operands_size(); ++i) {
    const std::optional<std::string> bytes = FromBase64(data[i]);
    if (!bytes || std::ssize(*bytes) != manifest.operands(i).bytes())
      throw Error("operand_data[{}] is not {} in base64", i,
                  Count(manifest.operands(i).bytes(), "byte"));
    writer.AddOperand(*bytes);
  }
  writer.Finish();
  return file;
}

}  // namespace gemmrepro
