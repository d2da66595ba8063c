#include "capture/bundling/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "capture/bundling/ledger.h"
#include "capture/journal/inbox_address.h"
#include "capture/journal/journal.h"
#include "core/base/clock.h"
#include "core/base/error.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

// In order. None where it is no folder.
std::vector<std::string> EntriesOf(const std::string& folder, std::string_view ending = "") {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    if (it->path().native().ends_with(ending)) paths.push_back(it->path());
  }
  std::ranges::sort(paths);
  return paths;
}

// A file system that has no locks lets everyone have one.
bool TryFlock(const File& file, int kind) {
  return flock(file.descriptor(), kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

Account AccountIn(const std::vector<std::string>& paths) {
  Account account;
  for (const std::string& path : paths) {
    if (const File file = File::TryOpen(path, O_RDONLY))
      account.AddLines(file.ReadAt(0, file.Size()));
  }
  return account;
}

}  // namespace

MembersLock::~MembersLock() {
  if (file_) flock(file_.descriptor(), LOCK_UN);
}

RunFolder::RunFolder(const std::string& out, const RunIdentity& identity)
    : identity_(identity),
      out_(fs::absolute(out)),
      folder_(fs::path(out_) / (std::string(kPrefix) + identity.id)),
      own_folder_(Format("{}/{:x}", folder_, identity.recorder)) {}

std::string RunFolder::OwnJournal() const {
  return Format("{}/{:x}{}", own_folder_, IdentityOf(getpid()).Hash(), kJournal);
}

std::string RunFolder::NewPart() const {
  return Format("{}/{:x}{}", own_folder_, NewToken(), kPart);
}

std::string RunFolder::NewDraft() const { return Format("{}/{:x}", folder_, NewToken()); }

bool RunFolder::HasOwnFolder() const { return access(own_folder_.c_str(), F_OK) == 0; }

std::string RunFolder::AccountPath(Writer writer) const {
  return Format("{}/{}{}", own_folder_, writer == Writer::kProcess ? "processes" : "recorder",
                kAccount);
}

std::vector<std::string> RunFolder::OwnFiles(std::string_view extension) const {
  return EntriesOf(own_folder_, extension);
}

std::vector<std::string> RunFolder::AllFiles(std::string_view extension) const {
  std::vector<std::string> paths = EntriesOf(folder_, extension);
  for (const std::string& folder : EntriesOf(folder_))
    std::ranges::move(EntriesOf(folder, extension), std::back_inserter(paths));
  return paths;
}

void RunFolder::Create() const {
  // The last of an earlier run may remove a folder just as this passes through it.
  constexpr int kTries = 5;
  std::error_code error;
  for (int i = 0; i < kTries; ++i) {
    // `record` has to join the new folder, or another rank would think itself the last.
    if (fs::create_directories(own_folder_, error))
      InboxAddress(identity_.recorder).Send({Letter::Kind::kMadeFolder});
    if (!error) return;
  }
  throw Error("cannot write to {}: {}", out_, error.message());
}

MembersLock RunFolder::Join() const {
  constexpr double kLongestWaitSeconds = 30;
  const double deadline = Now() + kLongestWaitSeconds;
  for (;; usleep(5'000)) {
    Create();
    MembersLock members(File::TryOpen(MembersPath(), O_RDWR | O_CREAT));
    const bool is_late = Now() > deadline;
    if (!members && (errno != ENOENT || is_late))
      throw Error("cannot write to {}: {}", out_, ErrnoText(errno));
    if (!is_late && !(members && TryFlock(members.file(), LOCK_SH) && IsMember(members))) continue;
    Create();
    return members;
  }
}

bool RunFolder::IsMember(const MembersLock& membership) const {
  return membership.file().IsAt(MembersPath());
}

MembersLock RunFolder::TakeIfIdle() const {
  MembersLock members(File::TryOpen(MembersPath(), O_RDWR | O_CREAT));
  const auto is_live = [](const std::string& path) { return IsJournalLive(path); };
  if (!members || !TryFlock(members.file(), LOCK_EX) || !IsMember(members)) return {};
  if (std::ranges::none_of(AllFiles(kJournal), is_live)) return members;
  return {};
}

void RunFolder::Remove(MembersLock taken) const {
  for (const std::string_view extension : {kPart, kAccount, AtomicFile::kEnding}) {
    for (const std::string& path : AllFiles(extension)) unlink(path.c_str());
  }
  for (const std::string& folder : EntriesOf(folder_)) rmdir(folder.c_str());
  unlink(LedgerPath().c_str());
  unlink(MembersPath().c_str());
  // On NFS a deleted file stays in its folder for as long as it is open.
  taken = {};
  rmdir(folder_.c_str());
}

void RunFolder::AddToAccount(const Account& account, Writer writer) const {
  constexpr double kLockSeconds = 2;
  const File file = File::TryOpen(AccountPath(writer), O_WRONLY | O_CREAT | O_APPEND);
  if (!file) return;
  LockWithin(file, kLockSeconds);
  file.AppendWhole(account.Lines());
}

void RunFolder::Note(std::string_view key, std::string_view value) const {
  Account account;
  account.Note(key, value);
  AddToAccount(account);
}

Account RunFolder::AccountOfProcesses() const { return AccountIn({AccountPath(Writer::kProcess)}); }

Account RunFolder::AccountOfRun(const Account* of_recorder) const {
  std::vector<std::string> paths = AllFiles(kAccount);
  if (of_recorder != nullptr) std::erase(paths, AccountPath(Writer::kRecorder));
  Account account = AccountIn(paths);
  if (of_recorder != nullptr) account.Add(*of_recorder);
  return account;
}

void RunFolder::MarkCutShort(std::string_view lines) const {
  const File file = File::TryOpen(Format("{}/{}{}.txt", out_, kCutShortPrefix, identity_.id),
                                  O_WRONLY | O_CREAT | O_APPEND, 0666);
  try {
    if (file) file.AppendWhole(lines);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the file says enough by being there.
  }
}

std::vector<RunFolder> RunsIn(const std::string& out) {
  std::vector<RunFolder> runs;
  for (const fs::path path : EntriesOf(out)) {
    const std::string name = path.filename();
    if (name.starts_with(RunFolder::kPrefix))
      runs.emplace_back(out, RunIdentity{name.substr(RunFolder::kPrefix.size())});
  }
  return runs;
}

}  // namespace gemmrepro
