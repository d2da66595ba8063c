// The hooks of wait(), kill() and their kin. `record` needs to know how a process that is not its
// child has ended: a rank that crashed gets a bundle, and one that its launcher then stopped with
// SIGTERM does not. The hooks are safe in a signal handler, as the functions are.
#include "capture/hooks/children.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "capture/bundling/death.h"
#include "capture/engine/host_manners.h"
#include "capture/hooks/routes.h"
#include "core/base/one_of.h"

namespace gemmrepro {
namespace {

enum class ProcessFunction : uint8_t { kWait, kWaitpid, kWait3, kWait4, kWaitid, kKill, kKillpg };
constexpr std::array kProcessFunctionNames = {"wait",   "waitpid", "wait3", "wait4",
                                              "waitid", "kill",    "killpg"};

std::array<std::atomic<void*>, kProcessFunctionNames.size()> next_functions;

template <class Function>
Function* Next(ProcessFunction which) {
  // Another library's constructor may call one before this one's has run.
  if (next_functions[static_cast<size_t>(which)] == nullptr) FindProcessFunctions();
  return reinterpret_cast<Function*>(next_functions[static_cast<size_t>(which)].load());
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

void FindProcessFunctions() {
  for (size_t i = 0; i < kProcessFunctionNames.size(); ++i)
    next_functions[i] = RealDlsym(RTLD_NEXT, kProcessFunctionNames[i]);
}

extern "C" {

[[gnu::visibility("default")]] pid_t wait(int* status) {
  return WaitAndTell(status, Next<pid_t(int*)>(ProcessFunction::kWait));
}

[[gnu::visibility("default")]] pid_t waitpid(pid_t pid, int* status, int options) {
  return WaitAndTell(status, [&](int* where) {
    return Next<pid_t(pid_t, int*, int)>(ProcessFunction::kWaitpid)(pid, where, options);
  });
}

// The headers say that these two cannot throw. A thread can be cancelled in them all the same,
// which must not meet a noexcept frame here. So they have other names in C++.
[[gnu::visibility("default")]] pid_t Wait3(int* status, int options, rusage* usage) asm("wait3");
[[gnu::visibility("default")]] pid_t Wait4(pid_t pid, int* status, int options,
                                           rusage* usage) asm("wait4");

pid_t Wait3(int* status, int options, rusage* usage) {
  return WaitAndTell(status, [&](int* where) {
    return Next<pid_t(int*, int, rusage*)>(ProcessFunction::kWait3)(where, options, usage);
  });
}

pid_t Wait4(pid_t pid, int* status, int options, rusage* usage) {
  return WaitAndTell(status, [&](int* where) {
    return Next<pid_t(pid_t, int*, int, rusage*)>(ProcessFunction::kWait4)(pid, where, options,
                                                                           usage);
  });
}

[[gnu::visibility("default")]] int waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  const int result =
      Next<int(idtype_t, id_t, siginfo_t*, int)>(ProcessFunction::kWaitid)(type, id, info, options);
  if (result == 0 && info != nullptr && info->si_pid > 0 &&
      IsOneOf(info->si_code, CLD_KILLED, CLD_DUMPED))
    NoteKilledChild(info->si_pid, info->si_status);
  return result;
}

[[gnu::visibility("default")]] int kill(pid_t pid, int signal) noexcept {
  if (AsksToStop(signal)) NoteStopRequest(pid == 0 ? -getpgrp() : pid);
  return Next<int(pid_t, int)>(ProcessFunction::kKill)(pid, signal);
}

[[gnu::visibility("default")]] int killpg(pid_t group, int signal) noexcept {
  if (AsksToStop(signal) && group >= 0) NoteStopRequest(group == 0 ? -getpgrp() : -group);
  return Next<int(pid_t, int)>(ProcessFunction::kKillpg)(group, signal);
}

}  // extern "C"

}  // namespace gemmrepro
