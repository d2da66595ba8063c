#include "replay/cli/input.h"
#include "replay/corpus/expectations.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <vector>

#include "core/base/error.h"
#include "core/base/host_memory.h"
#include "proto/read/pack.h"
#include "proto/write/trace_format.h"
#include "replay/exchange/share/block.h"
#include "replay/exchange/share/editable_json.h"
#include "replay/exchange/share/zip.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeadBytes = 4 * kMiB;
constexpr int64_t kMaxTextBytes = 512 * kMiB;

bool IsZip(std::string_view head) { return head.starts_with("PK\x03\x04"); }

bool IsPack(std::string_view head) { return head.starts_with(PackMagic()); }

bool IsBundle(std::string_view head) {
  return head.starts_with(Magic().substr(0, offsetof(FileHeader, magic)));
}

File OpenFile(const std::string& path) {
  if (path == "-") return File(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3));
  if (std::error_code ignored; fs::is_directory(path, ignored))
    throw Error("{}: it is a folder; name one file in it", path);
  if (PackThatHolds(path)) {
    const Bundle member = Bundle::Open(path);
    return File::Open(Format("/proc/self/fd/{}", member.file().descriptor()), O_RDONLY);
  }
  return File::Open(path, O_RDONLY);
}

void RequireShortText(const File& file) {
  if (file.Size() > kMaxTextBytes)
    throw Error("the text is longer than {}", ExactBytes(kMaxTextBytes));
}

std::string WholeText(const File& file) {
  RequireShortText(file);
  return file.ReadAt(0, file.Size());
}

// The bundle's own bytes.
File Unwrapped(File file, std::string_view head) {
  if (IsBundle(head)) return file;
  if (IsZip(head)) return Unzip(file);
  if (IsEditableJson(head)) return FromEditableJson(WholeText(file));
  if (!HoldsBlock(head)) return file;
  File bundle = File::Anonymous();
  bundle.Write(ReadBlock(WholeText(file)));
  return bundle;
}

}  // namespace

Input::Input(const std::string& path) : name_(path == "-" ? "stdin" : path), file_(OpenFile(path)) {
  std::array<char, 64 * kKiB> buffer;
  while (head_.size() < kHeadBytes && !IsBundle(head_)) {
    const size_t got = file_.ReadSome(buffer);
    if (got == 0) break;
    head_.append(buffer.data(), got);
  }
}

bool Input::HoldsBundle() const {
  return IsBundle(head_) || IsPack(head_) || IsZip(head_) || IsEditableJson(head_) ||
         HoldsBlock(head_);
}

size_t Input::Read(std::span<char> into) {
  if (head_read_ == head_.size()) return file_.ReadSome(into);
  const size_t count = head_.copy(into.data(), into.size(), head_read_);
  head_read_ += count;
  return count;
}

// Bundles are read by position, which a pipe does not allow.
File Input::Seekable() {
  if (lseek(file_.descriptor(), 0, SEEK_CUR) == std::ssize(head_)) return std::move(file_);
  File copy = File::Anonymous();
  copy.Write(head_);
  std::vector<char> buffer(HoldsBundle() ? kMiB : 0);
  while (const size_t got = buffer.empty() ? 0 : file_.ReadSome(buffer)) {
    copy.Write({buffer.data(), got});
    if (!IsBundle(head_) && !IsZip(head_)) RequireShortText(copy);
    RequireHostMemory(copy.Size());
  }
  return copy;
}

Bundle Input::TakeBundle() {
  if (IsPack(head_)) {
    if (!IsPackFile(name_))
      throw Error("{}: a pack cannot be read from a pipe; name its file", name_);
    const PackReader pack(name_);
    if (pack.size() == 1) return pack.Open(name_ + "/1");
    throw Error("{0}: it is a pack of {1}. Name one, such as {0}/1; `gemmrepro inspect` lists them",
                name_, Count(pack.size(), "call"));
  }
  if (head_.starts_with(BytesOf(TraceHeader().magic)))
    throw Error("{}: it is a trace, and no bundle; `gemmrepro diff` compares it with another",
                name_);
  File file;
  try {
    if (!HoldsBundle() && (Contains(head_, "cublas") || Contains(head_, "TunableOp_"))) {
      throw Error("not a gemmrepro bundle; gemmrepro import makes bundles from messages and logs");
    }
    file = Unwrapped(Seekable(), head_);
  } catch (const Error& error) {
    throw Error("{}: {}", name_, error.what());
  }
  return {std::move(file), name_};
}

void RefuseStdout(const std::string& output) {
  if (output == "-") throw Error("this output cannot go to stdout: give it a name other than -");
}

void CheckOutput(const std::string& input, const std::string& output) {
  std::error_code ignored;
  if (output.empty()) return;
  RefuseStdout(output);
  const std::string read = input == "-" ? "/dev/stdin" : PackThatHolds(input).value_or(input);
  if (fs::equivalent(read, output, ignored))
    throw Error("{}: the output would overwrite the input", output);
  if (fs::exists(output, ignored) && !fs::is_regular_file(output, ignored))
    throw Error("cannot write {}: it is not a plain file", output);
  if (access(fs::absolute(output).parent_path().c_str(), W_OK) != 0)
    throw Error("cannot write {}: {}", output, ErrnoText(errno));
}

void PrepareReport(const std::string& path) {
  if (path.empty()) return;
  if (path.ends_with(kExtension) || path.ends_with(kPackExtension) ||
      path.ends_with(kExpectationsExtension))
    throw Error("{}: a report cannot have the name of a corpus's file", path);
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
  CheckOutput("", path);
  std::filesystem::remove(path);
}

}  // namespace gemmrepro
