#include "core/system/process.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <optional>

#include "core/base/file.h"
#include "core/base/one_of.h"
#include "core/base/text.h"
#include "core/call/number.h"

namespace gemmrepro {
namespace {

// What proc_pid_stat(5) says of a process.
struct ProcessStatus {
  char state = 0;  // Of its first thread.
  int64_t threads = 0;
  int64_t started = 0;
};

std::optional<ProcessStatus> ReadProcessStatus(int pid) {
  // Counted from the end of the program's name, which may itself hold spaces.
  constexpr size_t kState = 1;
  constexpr size_t kThreads = 18;
  constexpr size_t kStarted = 20;
  const std::string text = ReadHead(Format("/proc/{}/stat", pid), 1024);
  const std::vector<std::string_view> fields =
      Split(std::string_view(text).substr(text.rfind(')') + 1), ' ');
  if (fields.size() <= kStarted || fields[kState].empty()) return std::nullopt;
  return ProcessStatus{fields[kState][0], ParseInteger(fields[kThreads]).value_or(0),
                       ParseInteger(fields[kStarted]).value_or(0)};
}

uint64_t ThisMachine() {
  // A container may show the /proc of its host, whose numbers are not its own.
  std::error_code ignored;
  if (std::filesystem::read_symlink("/proc/self", ignored) != std::to_string(getpid())) return 0;
  utsname host{};
  uname(&host);
  return std::hash<std::string>()(Format(
      "{} {} {}", std::string_view(host.nodename), ReadHead("/proc/sys/kernel/random/boot_id", 40),
      std::filesystem::read_symlink("/proc/self/ns/pid", ignored).native()));
}

}  // namespace

uint64_t ProcessIdentity::Hash() const { return Mix(Mix(machine + started) + pid); }

int64_t TicksSinceBoot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  const int64_t ticks_per_second = sysconf(_SC_CLK_TCK);
  return now.tv_sec * ticks_per_second + now.tv_nsec * ticks_per_second / 1'000'000'000;
}

ProcessIdentity IdentityOf(int pid) {
  return {ThisMachine(), ReadProcessStatus(pid).value_or(ProcessStatus()).started, pid};
}

ProcessState StateOf(const ProcessIdentity& process) {
  using enum ProcessState;
  if (process.pid <= 0 || process.machine == 0 || process.machine != ThisMachine()) return kUnknown;
  const std::optional<ProcessStatus> status = ReadProcessStatus(process.pid);
  if (!status) return kill(process.pid, 0) != 0 && errno == ESRCH ? kGone : kUnknown;
  if (status->started != process.started) return kGone;
  if (IsOneOf(status->state, 'Z', 'X') && status->threads <= 1) return kGone;
  return IsOneOf(status->state, 'T', 't') ? kStopped : kRunning;
}

bool HasOnlyThreadsLeft(int count) {
  // This link goes with the first thread. Until then no file is opened, which would take one of the
  // program's descriptors at a moment that it cannot foresee.
  if (char letter = 0; readlink("/proc/self/exe", &letter, 1) > 0) return false;
  const std::optional<ProcessStatus> status = ReadProcessStatus(getpid());
  return status && status->state == 'Z' && status->threads - 1 <= count;
}

}  // namespace gemmrepro
