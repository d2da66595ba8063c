#include "capture/journal/journal_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include "core/base/error.h"

namespace gemmrepro {
namespace {

std::string SparePlaceOf(const std::filesystem::path& path) {
  return "/dev/shm/gemmrepro-" + path.filename().string();
}

// On these, writing to reserved blocks cannot fail. On copy-on-write and network file systems it
// can, and a failed write to a mapping kills the process.
bool OverwritesInPlace(const std::string& folder) {
  constexpr std::array<int64_t, 4> kExt4XfsTmpfsOverlay = {0xEF53, 0x58465342, 0x01021994,
                                                           0x794C7630};
  struct statfs status{};
  return statfs(folder.c_str(), &status) != 0 ||
         std::ranges::count(kExt4XfsTmpfsOverlay, status.f_type) > 0;
}

}  // namespace

File CreateJournalFile(const std::string& path, int64_t size, int64_t reserved) {
  const bool elsewhere = !OverwritesInPlace(std::filesystem::path(path).parent_path()) &&
                         access("/dev/shm", W_OK) == 0;
  const std::string real = elsewhere ? SparePlaceOf(path) : path;
  File file = File::Open(real, O_RDWR | O_CREAT | O_EXCL);
  const int descriptor = file.descriptor();
  int error = flock(descriptor, LOCK_EX) != 0 || ftruncate(descriptor, size) != 0
                  ? errno
                  : posix_fallocate(descriptor, 0, reserved);
  if (error == 0 && elsewhere && symlink(real.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) {
    unlink(real.c_str());
    throw Error("{}: {}", path, ErrnoText(error));
  }
  return file;
}

bool ReserveWholeJournalFile(const std::string& path) {
  const File file = File::TryOpen(path, O_RDWR);
  return file && posix_fallocate(file.descriptor(), 0, file.Size()) == 0;
}

bool IsJournalFileLocked(const std::string& path) {
  const File file = File::TryOpen(path, O_RDONLY | O_NONBLOCK);
  return file && flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0;
}

void RemoveJournalFile(const std::string& path) {
  unlink(SparePlaceOf(path).c_str());
  unlink(path.c_str());
}

}  // namespace gemmrepro
