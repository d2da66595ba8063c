// The files that cuBLASLt logs to, and all that `record --log` asks of the operating system.
//
// They are plain files, since a pipe would make the job wait for its reader and die with it. A file
// takes no room once it has been read, because holes are punched into it. It is moved aside as soon
// as it is found: cuBLASLt empties the file that it opens, and a process may do that again, after
// an exec or with a second copy of the library.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/file.h"
#include "core/system/process.h"

namespace gemmrepro {

// The log of one process, and of those that it forks.
class LogFile {
 public:
  LogFile(std::string path, int pid);

  const ProcessIdentity& owner() const { return owner_; }
  // How many bytes are waiting.
  int64_t Backlog() const;
  size_t Read(std::span<char> into);
  void Skip(int64_t bytes) { offset_ += bytes; }
  // Frees the room of what was read, once that is worth it. Where holes cannot be punched, the file
  // is truncated, which loses what is written at that moment. It then returns how many bytes it
  // knows to have gone unread.
  std::optional<int64_t> FreeRoom();
  // Frees all of its room.
  void Discard() const;
  void Remove() const;

  bool OwnerIsGone() const;
  // Whether any process can still add to it.
  bool HasWriter() const;
  // The shared libraries of its owner. None if that has ended.
  std::vector<std::string> LoadedFiles() const;

 private:
  File OpenToWrite() const;

  std::string path_;
  File file_;
  ProcessIdentity owner_;
  int64_t offset_ = 0;
  int64_t freed_ = 0;
  bool can_punch_holes_ = true;
};

// A private temporary folder for the logs of one command.
class LogFolder {
 public:
  // Throws Error if it cannot be made, or if a growing file would harm the command.
  LogFolder();
  LogFolder(const LogFolder&) = delete;
  LogFolder& operator=(const LogFolder&) = delete;
  ~LogFolder() { Remove(); }

  // Whether a value of CUBLASLT_LOG_FILE is the pattern of some LogFolder.
  static bool IsPattern(std::string_view value);
  // For CUBLASLT_LOG_FILE.
  std::string pattern() const;
  // The files that have appeared since the last time.
  std::vector<LogFile> TakeNew();
  bool IsOnFullDisk() const;
  // From now on, a process that starts cuBLASLt gets no log.
  void Close();
  void Remove();
  // It then stays, for another process to call DiscardUntilUnused().
  void Leave() { path_.clear(); }
  // Closes it, keeps its files empty for as long as they are written, and removes it.
  void DiscardUntilUnused();

 private:
  std::string path_;
  std::string incoming_;
  int64_t taken_ = 0;
};

}  // namespace gemmrepro
