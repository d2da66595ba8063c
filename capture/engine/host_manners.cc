#include "capture/engine/host_manners.h"

#include <pthread.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "capture/bundling/run_identity.h"
#include "capture/journal/inbox_address.h"

namespace gemmrepro {
namespace {

constexpr std::array kWriteSignals = {SIGPIPE, SIGXFSZ};

using FileIdentity = std::pair<dev_t, ino_t>;

struct Surroundings {
  std::optional<FileIdentity> first_stderr;
  InboxAddress inbox;
};

constinit Surroundings surroundings;

struct KilledChild {
  int32_t pid;
  int32_t signal;
};

std::array<std::atomic<KilledChild>, 256> killed_children;
std::atomic<size_t> killed_count = 0;

std::optional<FileIdentity> StderrNow() {
  struct stat status{};
  if (fstat(STDERR_FILENO, &status) != 0) return std::nullopt;
  return FileIdentity(status.st_dev, status.st_ino);
}

void SayParts(std::string_view message, std::string_view ending) {
  const Shield shield;
  NoteSurroundings();
  if (StderrNow() != surroundings.first_stderr && isatty(STDERR_FILENO) == 0) {
    surroundings.inbox.Send({Letter::Kind::kSay}, std::string(message).append(ending));
    return;
  }
  const auto part = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const std::array parts = {part("gemmrepro: "), part(message), part(ending), part("\n")};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, parts.data(), parts.size());
}

}  // namespace

void NoteSurroundings() noexcept {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once,
               [] { surroundings = {StderrNow(), InboxAddress(RecorderFromEnvironment())}; });
}

void NoteKilledChild(int pid, int signal) noexcept {
  killed_children[killed_count++ % killed_children.size()] = {pid, signal};
  surroundings.inbox.Send({Letter::Kind::kChildKilled, pid, signal});
}

void NoteStopRequest(int pid) noexcept {
  surroundings.inbox.Send({Letter::Kind::kStopRequest, pid});
}

int SignalThatKilled(int pid) noexcept {
  for (const KilledChild child : killed_children) {
    if (child.pid == pid) return child.signal;
  }
  return 0;
}

Shield::Shield() {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : kWriteSignals) sigaddset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &mask_);
  sigpending(&pending_);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
}

Shield::~Shield() {
  for (const int signal : kWriteSignals) {
    if (sigismember(&pending_, signal) != 0) continue;
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    const timespec now{};
    sigtimedwait(&one, nullptr, &now);
  }
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  pthread_setcancelstate(cancel_state_, nullptr);
}

void Say(std::string_view message) noexcept { SayParts(message, ""); }

void SayTrouble(std::string_view message) noexcept {
  static std::atomic<bool> said = false;
  if (!said.exchange(true)) SayParts(message, ". The program goes on unaffected.");
}

}  // namespace gemmrepro
