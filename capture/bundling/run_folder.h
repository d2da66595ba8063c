// What the processes of one run share: a hidden folder beside the bundles.
//
//   OUT/.run-ID/members            each `record` holds a shared lock on this
//   OUT/.run-ID/ledger             see ledger.h
//   OUT/.run-ID/TOKEN/             for each `record`, and "0" for processes that have none
//     PROCESS.journal
//     NUMBER.part                  blocks that are to go into the run's packs
//     processes.account            what its processes noted; see account.h
//     recorder.account             what it took from their journals
//
// Whoever is the last to leave closes the run, and removes the folder.
#pragma once

#include <string>
#include <vector>

#include "capture/bundling/account.h"
#include "capture/bundling/run_identity.h"
#include "core/base/file.h"

namespace gemmrepro {

// A file in the output folder whose name starts so says that a recording there is not whole.
inline constexpr std::string_view kCutShortPrefix = "cut-short-";

// A lock on a run's `members`. It is released for good when this ends, though a child that was
// forked meanwhile still has the file open.
class MembersLock {
 public:
  MembersLock() = default;
  explicit MembersLock(File file) : file_(std::move(file)) {}
  MembersLock(MembersLock&&) = default;
  MembersLock& operator=(MembersLock&&) = default;
  ~MembersLock();

  explicit operator bool() const { return static_cast<bool>(file_); }
  const File& file() const { return file_; }

 private:
  File file_;
};

class RunFolder {
 public:
  static constexpr std::string_view kPrefix = ".run-";
  static constexpr std::string_view kJournal = ".journal";
  static constexpr std::string_view kPart = ".part";
  static constexpr std::string_view kAccount = ".account";

  enum class Writer : uint8_t { kProcess, kRecorder };

  RunFolder(const std::string& out, const RunIdentity& identity);

  const std::string& out() const { return out_; }
  const RunIdentity& identity() const { return identity_; }
  std::string LedgerPath() const { return folder_ + "/ledger"; }
  // Where this process's journal belongs. It is the same after an exec.
  std::string OwnJournal() const;
  std::string NewPart() const;
  // For an AtomicFile. What a kill leaves of it then goes with this folder.
  std::string NewDraft() const;
  bool HasOwnFolder() const;
  // The files with an extension, of this recorder or of all.
  std::vector<std::string> OwnFiles(std::string_view extension) const;
  std::vector<std::string> AllFiles(std::string_view extension) const;

  // Makes the folders, anew if they were deleted. Throws Error where it cannot.
  void Create() const;
  // The same. While the result lasts, nobody closes the run.
  MembersLock Join() const;
  bool IsMember(const MembersLock& membership) const;
  // Held only if the folder exists, and has no member and no live journal. Nobody joins meanwhile.
  MembersLock TakeIfIdle() const;
  // With all that is in it. A journal that is left, as the sole evidence of a death, keeps it.
  void Remove(MembersLock taken) const;

  // Does nothing where the folder is gone.
  void AddToAccount(const Account& account, Writer writer = Writer::kProcess) const;
  void Note(std::string_view key, std::string_view value) const;
  Account AccountOfProcesses() const;
  // A recorder that has its own account at hand passes it, since writing that may have failed.
  Account AccountOfRun(const Account* of_recorder) const;
  // Leaves the file that says so. With no lines it is empty, and so fits on a full disk.
  void MarkCutShort(std::string_view lines = "") const;

 private:
  std::string AccountPath(Writer writer) const;
  std::string MembersPath() const { return folder_ + "/members"; }

  RunIdentity identity_;
  std::string out_;
  std::string folder_;
  std::string own_folder_;
};

// The runs that have a hidden folder in `out`.
std::vector<RunFolder> RunsIn(const std::string& out);

}  // namespace gemmrepro
