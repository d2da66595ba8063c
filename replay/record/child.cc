#include "replay/record/child.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "core/base/error.h"
#include "core/base/file.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

constexpr std::array kPassedOn = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM};

std::string CaptureLibrary() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* place : {"../lib", "../" GEMMREPRO_LIBDIR, "../libexec/gemmrepro", "."}) {
    const fs::path library = (folder / place / "libgemmrepro.so").lexically_normal();
    if (fs::exists(library)) return library;
  }
  throw Error("libgemmrepro.so is missing from {}",
              (folder / "../lib").lexically_normal().native());
}

// The loader splits LD_PRELOAD at spaces and colons, and has no way to quote them.
std::string PreloadablePath(const std::string& library) {
  if (library.find_first_of(" :") == std::string::npos) return library;
  static const File kOpen = File::Open(library, O_RDONLY);
  return Format("/proc/{}/fd/{}", getpid(), kOpen.descriptor());
}

std::string Joined(const char* name, const std::string& ours, bool ours_first) {
  const char* theirs = std::getenv(name);
  if (theirs == nullptr || *theirs == '\0') return ours;
  return ours_first ? Format("{}:{}", ours, theirs) : Format("{}:{}", theirs, ours);
}

}  // namespace

Child::Child(const std::vector<std::string>& command, const Variables& variables) {
  const std::string preload = Joined("LD_PRELOAD", PreloadablePath(CaptureLibrary()), false);
  // GCC's AddressSanitizer otherwise refuses to start behind any preloaded library.
  const std::string sanitizer = Joined("ASAN_OPTIONS", "verify_asan_link_order=0", true);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  sigemptyset(&waited_);
  for (const int signal : kPassedOn) sigaddset(&waited_, signal);
  sigaddset(&waited_, SIGCHLD);
  sigprocmask(SIG_BLOCK, &waited_, &mask_);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw Error("cannot start the command: {}", ErrnoText(errno));
  const File errors(ends[0]);
  File to_parent(ends[1]);
  pid_ = fork();
  if (pid_ < 0) throw Error("cannot start the command: {}", ErrnoText(errno));
  if (pid_ == 0) {
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &mask_, nullptr);
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    setenv("LD_PRELOAD", preload.c_str(), 1);
    setenv("ASAN_OPTIONS", sanitizer.c_str(), 1);
    execvp(arguments[0], arguments.data());
    const char error = static_cast<char>(errno);
    _exit(write(to_parent.descriptor(), &error, 1) == 1 ? 127 : 126);
  }
  to_parent = File();
  if (char error = 0; errors.ReadSome({&error, 1}) == 1) {
    waitpid(pid_, nullptr, 0);
    throw CannotRun{Format("{}: {}", command[0], ErrnoText(error)), error == ENOENT ? 127 : 126};
  }
}

int Child::Wait(const std::function<void()>& while_ignoring_stop) {
  bool told_to_stop = false;
  for (;;) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) == pid_) return status;
    siginfo_t info{};
    const timespec half_a_second{0, 500'000'000};
    const int signal =
        told_to_stop ? sigtimedwait(&waited_, &info, &half_a_second) : sigwaitinfo(&waited_, &info);
    if (signal < 0 && errno == EAGAIN) while_ignoring_stop();
    if (signal <= 0 || signal == SIGCHLD) continue;
    // The terminal's signals have reached the command already.
    if (info.si_code != SI_KERNEL && info.si_pid != pid_) kill(pid_, signal);
    told_to_stop |= signal == SIGINT || signal == SIGTERM;
  }
}

void ExitAs(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(WTERMSIG(wait_status), SIG_DFL);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WTERMSIG(wait_status));
    sigprocmask(SIG_UNBLOCK, &one, nullptr);
    std::raise(WTERMSIG(wait_status));
  }
  _exit(WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status));
}

std::string FindProgram(const std::string& name) {
  const char* path = std::getenv("PATH");
  if (Contains(name, "/") || path == nullptr) return name;
  for (const std::string_view folder : Split(path, ':')) {
    if (const fs::path file = fs::path(folder) / name; access(file.c_str(), X_OK) == 0) return file;
  }
  return "";
}

}  // namespace gemmrepro
