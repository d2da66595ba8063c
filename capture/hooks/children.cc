// The hooks of wait() and its kin. Only a process's parent learns which signal has killed it, and
// `record` needs to know: a rank that crashed gets a bundle, and one that its launcher then stopped
// with SIGTERM does not. The hooks are safe in a signal handler, as the functions are.
#include "capture/hooks/children.h"

#include <dlfcn.h>
#include <sys/wait.h>

#include <array>
#include <atomic>

#include "capture/engine/host_manners.h"
#include "capture/hooks/routes.h"
#include "core/base/one_of.h"

namespace gemmrepro {
namespace {

enum class WaitFunction : uint8_t { kWait, kWaitpid, kWait3, kWait4, kWaitid };
constexpr std::array kWaitNames = {"wait", "waitpid", "wait3", "wait4", "waitid"};

std::array<std::atomic<void*>, kWaitNames.size()> next_waits;

template <class Function>
Function* Next(WaitFunction which) {
  // Another library's constructor may wait before this one's has run.
  if (next_waits[static_cast<size_t>(which)] == nullptr) FindWaitFunctions();
  return reinterpret_cast<Function*>(next_waits[static_cast<size_t>(which)].load());
}

template <class Wait>
pid_t WaitAndTell(int* status, const Wait& wait) {
  int own = 0;
  int* where = status != nullptr ? status : &own;
  const pid_t child = wait(where);
  if (child > 0 && WIFSIGNALED(*where)) NoteKilledChild(child, WTERMSIG(*where));
  return child;
}

}  // namespace

void FindWaitFunctions() {
  for (size_t i = 0; i < kWaitNames.size(); ++i)
    next_waits[i] = RealDlsym(RTLD_NEXT, kWaitNames[i]);
}

extern "C" {

[[gnu::visibility("default")]] pid_t wait(int* status) {
  return WaitAndTell(status, Next<pid_t(int*)>(WaitFunction::kWait));
}

[[gnu::visibility("default")]] pid_t waitpid(pid_t pid, int* status, int options) {
  return WaitAndTell(status, [&](int* where) {
    return Next<pid_t(pid_t, int*, int)>(WaitFunction::kWaitpid)(pid, where, options);
  });
}

[[gnu::visibility("default")]] pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return WaitAndTell(status, [&](int* where) {
    return Next<pid_t(int*, int, rusage*)>(WaitFunction::kWait3)(where, options, usage);
  });
}

[[gnu::visibility("default")]] pid_t wait4(pid_t pid, int* status, int options,
                                           rusage* usage) noexcept {
  return WaitAndTell(status, [&](int* where) {
    return Next<pid_t(pid_t, int*, int, rusage*)>(WaitFunction::kWait4)(pid, where, options, usage);
  });
}

[[gnu::visibility("default")]] int waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  const int result =
      Next<int(idtype_t, id_t, siginfo_t*, int)>(WaitFunction::kWaitid)(type, id, info, options);
  if (result == 0 && info != nullptr && info->si_pid > 0 &&
      IsOneOf(info->si_code, CLD_KILLED, CLD_DUMPED))
    NoteKilledChild(info->si_pid, info->si_status);
  return result;
}

}  // extern "C"

}  // namespace gemmrepro
