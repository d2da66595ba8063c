#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace gemmrepro {

// An owned file descriptor. Its operations throw Error with the system's reason.
class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  // Never inherited across exec, and never a standard stream's number.
  static File Open(const std::string& path, int flags, mode_t mode = 0600);
  // The same, but an empty File where it cannot be opened.
  static File TryOpen(const std::string& path, int flags, mode_t mode = 0600);
  // For reading. Refuses a folder, a device or a pipe, which could keep a reader waiting for ever.
  static File OpenPlain(const std::string& path);
  // A file with no name, in memory.
  static File Anonymous();

  int descriptor() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }
  int64_t Size() const;
  // Whether `path` still leads to this file.
  bool IsAt(const std::string& path) const;
  void Write(std::string_view bytes) const;
  // For a file opened to append. What a full disk cuts short is taken back.
  void AppendWhole(std::string_view bytes) const;
  void WriteAt(int64_t offset, std::string_view bytes) const;
  // Up to `size` bytes; fewer only at the end of the file.
  std::string ReadAt(int64_t offset, int64_t size) const;
  // Reads what is there now, from the file position; 0 at the end.
  size_t ReadSome(std::span<char> into) const;

 private:
  int descriptor_ = -1;
};

// A file that appears under its name complete or not at all.
class AtomicFile {
 public:
  // Of its name until then, where a file must have one.
  static constexpr std::string_view kEnding = ".partial";

  AtomicFile(std::string path, mode_t mode);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const File& file() const { return file_; }
  void Commit();
  // Under another name on the same file system.
  void CommitAs(std::string path);

 private:
  std::string path_;
  std::string partial_;
  File file_;
  bool named_ = false;
};

void WriteWholeFile(const std::string& path, std::string_view bytes, mode_t mode = 0666);
// The first `limit` bytes of a file, or nothing where it cannot be read.
std::string ReadHead(const std::string& path, size_t limit);
// gemmrepro's folder among the user's caches. Empty where the user has no home.
std::string UserCacheFolder();

}  // namespace gemmrepro
