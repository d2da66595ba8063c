#include "capture/engine/host_manners.h"

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>

namespace gemmrepro {
namespace {

constexpr std::array kWriteSignals = {SIGPIPE, SIGXFSZ};

void SayParts(std::string_view message, std::string_view ending) {
  const Shield shield;
  const auto part = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const std::array parts = {part("gemmrepro: "), part(message), part(ending)};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, parts.data(), parts.size());
}

}  // namespace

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
  errno = errno_;
}

void Say(std::string_view message) noexcept { SayParts(message, "\n"); }

void SayTrouble(std::string_view message) noexcept {
  static std::atomic<bool> said = false;
  if (!said.exchange(true)) SayParts(message, ". The program goes on unaffected.\n");
}

}  // namespace gemmrepro
