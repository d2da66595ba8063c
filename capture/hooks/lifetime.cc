// The start and the end of every process that has the library loaded, whether it uses CUDA or not.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "capture/bundling/death.h"
#include "capture/engine/engine.h"
#include "capture/engine/host_manners.h"
#include "capture/engine/thread_state.h"
#include "capture/hooks/children.h"
#include "capture/hooks/routes.h"
#include "capture/hooks/wanted_libraries.h"
#include "core/system/modules.h"

namespace gemmrepro {
namespace {

using Exit = void (*)(int);
Exit next_exit = nullptr;

// Tells `record` what it needs to explain a run in which nothing was captured.
void NoteModules() {
  const std::vector<Module> modules = LoadedModules();
  const auto is_cuda = [](const Module& module) {
    return IsCublasName(module.name()) || module.name().starts_with("libcuda.so");
  };
  if (std::ranges::none_of(modules, is_cuda)) return;
  const RunIdentity identity = RunFromEnvironment();
  Account account;
  for (const Module& module : modules) {
    const int major = IsCublasName(module.name()) ? MajorInName(module.name()) : 0;
    if (major != 0 && !IsKnownMajor(major) && !Contains(module.name(), "Lt")) {
      Say(Format("{} is a major that gemmrepro {} does not know, so its calls were not captured",
                 Printable(module.name()), GEMMREPRO_VERSION));
    }
    const bool of_system = module.path.starts_with("/lib") ||
                           module.path.starts_with("/usr/lib/x86_64") ||
                           !Contains(module.path, "/");
    if (is_cuda(module) || (Engine::IfStarted() == nullptr && !of_system))
      account.Note("module", module.path);
  }
  if (identity.recorder != 0) RunFolder(CurrentOptions().out, identity).AddToAccount(account);
}

[[gnu::constructor]] void OnLoad() {
  Guarded([] {
    next_exit = reinterpret_cast<Exit>(RealDlsym(RTLD_NEXT, "_exit"));
    FindWaitFunctions();
    NoteSurroundings();
    if (Engine::IfStarted() == nullptr) RetireJournalBeforeExec();
  });
}

[[gnu::destructor]] void OnUnload() {
  const InLibrary in_library;
  const Shield shield;
  SettleWanted();
  Guarded(NoteModules);
  if (Engine* engine = Engine::IfStarted()) engine->Finish(0);
}

// A handler runs with its own signal blocked, which is how one can tell.
Ending HowThisThreadIsEnding() {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  for (int signal = 1; signal < SIGRTMIN; ++signal) {
    if (IsViolent(signal) && sigismember(&mask, signal) == 1) return Ending::kInCrashHandler;
  }
  return sigisemptyset(&mask) == 0 || InLibrary::OnThisThread() ? Ending::kInHandler
                                                                : Ending::kInOrder;
}

}  // namespace
}  // namespace gemmrepro

// Python's forked workers end through this, and run no exit handlers.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  using gemmrepro::Engine;
  Engine* engine = Engine::IfStarted();
  // A child of vfork shares the engine, and must leave it alone.
  if (engine != nullptr && engine->pid() == getpid()) {
    const gemmrepro::Ending ending = gemmrepro::HowThisThreadIsEnding();
    if (ending == gemmrepro::Ending::kInOrder)
      engine->Finish(status);
    else
      engine->Abandon(ending, status);
  }
  if (gemmrepro::next_exit != nullptr) gemmrepro::next_exit(status);
  for (;;) syscall(SYS_exit_group, status);
}
