#include "capture/bundling/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "core/base/error.h"
#include "proto/bundle_fields.h"
#include "proto/write/writer.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

std::string HashOf(std::string_view text) {
  uint64_t hash = 0;
  for (const char letter : text) hash = Mix(hash + letter);
  return Format("{:012x}", hash >> 16);
}

// Tells a process from any other, on any machine, and from an earlier one with its number.
std::string ProcessId(int pid) {
  const std::string stat = ReadHead(Format("/proc/{}/stat", pid), 1024);
  const std::vector<std::string_view> fields =
      Split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  constexpr size_t kStartTime = 20;
  std::error_code ignored;
  return HashOf(Format("{} {} {} {}", ReadHead("/proc/sys/kernel/random/boot_id", 40),
                       fs::read_symlink("/proc/self/ns/pid", ignored).native(), pid,
                       fields.size() > kStartTime ? fields[kStartTime] : ""));
}

int64_t Number(std::string_view text) { return ParseInteger(text).value_or(0); }

// A line that a full disk cut short is taken back, or it would swallow the next.
void AppendWhole(const File& ledger, std::string_view line) {
  const int64_t size = ledger.Size();
  try {
    ledger.Write(line);
  } catch (const Error&) {
    [[maybe_unused]] const int result = ftruncate(ledger.descriptor(), size);
    throw;
  }
}

}  // namespace

std::optional<std::string> LauncherJobId() {
  std::string job;
  for (const char* name : {"TORCHELASTIC_RUN_ID", "MASTER_PORT", "PMIX_NAMESPACE",
                           "OMPI_MCA_ess_base_jobid", "SLURM_JOB_ID", "SLURM_STEP_ID"}) {
    if (const char* value = std::getenv(name)) job += Format("{}={} ", name, value);
  }
  return job.empty() || !RankFromEnvironment() ? std::nullopt : std::optional(HashOf(job));
}

RunIdentity RunFromEnvironment() {
  const char* value = std::getenv(kRunVariable);
  const std::vector<std::string_view> parts = Split(value != nullptr ? value : "", ':');
  if (parts.size() == 2 && !Contains(parts[0], "/"))
    return {std::string(parts[0]), static_cast<uint64_t>(Number(parts[1]))};
  const std::optional<std::string> job = LauncherJobId();
  return {job ? *job : ProcessId(getpgrp())};
}

RunFolder::RunFolder(const std::string& out, const RunIdentity& identity)
    : out_(fs::absolute(out)),
      folder_(fs::path(out_) / (std::string(kPrefix) + identity.id)),
      recorder_(identity.recorder) {}

void RunFolder::Create() const {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) throw Error("cannot write to {}: {}", out_, error.message());
}

std::string RunFolder::OwnJournal() const {
  return Format("{}/{}.journal", folder_, ProcessId(getpid()));
}

std::vector<std::string> RunFolder::Journals() const {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator it(folder_, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    if (it->path().extension() == ".journal") paths.push_back(it->path());
  }
  return paths;
}

// Waits a bounded time, and goes on without the lock: a stopped process must not hang the rest.
File RunFolder::Lock() const {
  Create();
  File file = File::Open(folder_ + "/ledger", O_RDWR | O_CREAT | O_APPEND);
  for (int tries = 0;
       tries < 2000 && flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       ++tries)
    usleep(1000);
  return file;
}

void RunFolder::Append(const std::string& line) const { AppendWhole(Lock(), line + "\n"); }

void RunFolder::Apply(std::string_view line) {
  const std::vector<std::string_view> words = Split(line, ' ');
  if (words.size() < 4) return;
  if (words[0] == "fact") {
    int64_t& count = ledger_.facts[std::string(line.substr(words[2].data() - line.data()))];
    count = Plus(count, Number(words[1]));
    return;
  }
  const auto signature = static_cast<uint64_t>(Number(words[1]));
  RunLedger::Written& bundle = ledger_.bundles[signature];
  if (words[0] == "seen") {
    bundle.occurrences = Plus(bundle.occurrences, Number(words[2]));
    if (Number(words[3]) >= 0) bundle.ranks.insert(static_cast<int>(Number(words[3])));
  } else if (words.size() == 5 && !Contains(words[4], "/")) {
    if (bundle.name.empty()) ledger_.order.push_back(signature);
    ledger_.bytes = Plus(ledger_.bytes, Saturate(Number(words[2])) - bundle.bytes);
    bundle.bytes = Saturate(Number(words[2]));
    bundle.recorder = Number(words[3]);
    bundle.name = words[4];
    bundle.done = words[0] == "done";
  }
}

const RunLedger& RunFolder::Read() {
  const File file(open((folder_ + "/ledger").c_str(), O_RDONLY | O_CLOEXEC));
  if (file.descriptor() < 0 || file.Size() <= read_to_) return ledger_;
  std::string text = file.ReadAt(read_to_, file.Size() - read_to_);
  text.resize(text.rfind('\n') + 1);
  read_to_ += std::ssize(text);
  for (const std::string_view line : Split(text, '\n')) Apply(line);
  return ledger_;
}

std::optional<std::string> RunFolder::Claim(Incident& incident, const Options& options,
                                            bool again) {
  constexpr int64_t kKeptForFailures = 16;
  const File ledger = Lock();
  const uint64_t signature = SignatureOf(incident);
  Read();
  const RunLedger::Written known = ledger_.bundles[signature];
  if (!known.name.empty() && (known.done ? fs::exists(fs::path(out_) / known.name) : !again))
    return std::nullopt;
  const bool selected = incident.trigger == field::Trigger::TRIGGER_SELECTED;
  const int64_t most =
      options.max_bundles -
      (selected && options.max_bundles > 2 * kKeptForFailures ? kKeptForFailures : 0);
  const int64_t most_bytes =
      options.max_bytes - (selected && options.max_bytes > 2 * kMiB ? kMiB : 0);
  const auto note = [&](std::string_view cap) {
    AppendWhole(ledger, Format("fact 1 {} capped {}\n", recorder_, cap));
  };
  int64_t bytes = 0;
  for (const Operand& operand : OperandsToStore(incident)) bytes += std::ssize(operand.bytes);
  if (bytes > 0 && ledger_.bytes + bytes > most_bytes) {
    incident.notes.push_back(
        Format("Its operands ({}) were left out: the run was at its cap of {} (--max-bytes).",
               RoundBytes(bytes), RoundBytes(options.max_bytes)));
    incident.operands = nullptr;
    bytes = 0;
  }
  bytes += std::ssize(EncodeManifest(incident));
  if (std::ssize(ledger_.order) >= most || ledger_.bytes + bytes > most_bytes) {
    note(std::ssize(ledger_.order) >= most ? "--max-bundles" : "--max-bytes");
    return std::nullopt;
  }
  // An earlier run's bundle is never replaced.
  const std::string stem = FileStemOf(incident);
  std::string name = stem + std::string(kExtension);
  for (int copy = 2; fs::exists(fs::path(out_) / name); ++copy)
    name = Format("{}-{}{}", stem, copy, kExtension);
  AppendWhole(ledger, Format("claim {} {} {} {}\n", static_cast<int64_t>(signature), bytes,
                             recorder_, name));
  return name;
}

std::optional<std::string> RunFolder::Write(Incident incident, const Options& options, bool again) {
  const std::optional<std::string> name = Claim(incident, options, again);
  if (!name) return std::nullopt;
  std::string path = fs::path(out_) / *name;
  const auto write = [&] {
    AtomicFile output(path, incident.operands != nullptr ? 0600 : 0666);
    BundleWriter writer(output.file(), EncodeManifest(incident));
    for (const Operand& operand : OperandsToStore(incident))
      writer.AddOperand({operand.bytes.data(), operand.bytes.size()});
    const int64_t bytes = writer.Finish();
    output.Commit();
    return bytes;
  };
  int64_t bytes = 0;
  try {
    bytes = write();
  } catch (const Error& error) {
    if (incident.operands == nullptr) throw Error("cannot write {}: {}", path, error.what());
    incident.notes.push_back("Its operands were left out: writing them failed.");
    incident.operands = nullptr;
    bytes = write();
  }
  Append(Format("done {} {} {} {}", static_cast<int64_t>(SignatureOf(incident)), bytes, recorder_,
                *name));
  return path;
}

void RunFolder::AddOccurrences(uint64_t signature, int64_t count, std::optional<int> rank) const {
  Append(Format("seen {} {} {}", static_cast<int64_t>(signature), count, rank.value_or(-1)));
}

void RunFolder::AddFact(std::string_view key, std::string_view value, int64_t count) const {
  Append(Format("fact {} {} {} {}", count, recorder_, key, Printable(value)));
}

// Where each rank has its own `record`, the others have yet to read the ledger.
bool RunFolder::LeaveAsLastRecorder() const {
  try {
    AddFact("recorder", "ended");
    RunFolder reader = *this;
    int64_t running = 0;
    for (const auto& [fact, count] : reader.Read().facts) {
      if (fact.ends_with(" recorder started")) ++running;
      if (fact.ends_with(" recorder ended")) --running;
    }
    return running <= 0;
  } catch (const Error&) {
    return true;
  }
}

void RunFolder::RemoveIfIdle(bool out_too) const {
  if ((recorder_ != 0 && !LeaveAsLastRecorder()) || !Journals().empty()) return;
  unlink((folder_ + "/ledger").c_str());
  rmdir(folder_.c_str());
  if (out_too) rmdir(out_.c_str());
}

}  // namespace gemmrepro
