#include "capture/engine/helper_thread.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <optional>

#include "capture/engine/host_manners.h"
#include "core/system/process.h"

// Not null in a program that runs under ThreadSanitizer.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();

namespace gemmrepro {
namespace {

// A thread starts with the mask of the one that makes it.
std::optional<pthread_t> StartDeafThread(void* (*run)(void*), const void* argument) {
  sigset_t all;
  sigset_t saved;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &saved);
  pthread_t thread{};
  const int error = pthread_create(&thread, nullptr, run, const_cast<void*>(argument));
  pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  return error == 0 ? std::optional(thread) : std::nullopt;
}

// Linux has had this since 5.9. Before that, the thread goes on with the program's table.
void TakeEmptyDescriptorTable() {
  constexpr int kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  // The sanitizer knows of one table, and would report a race on each number that is in both.
  if (__tsan_init == nullptr) syscall(kCloseRange, 0, ~0U, kUnshare);
}

}  // namespace

bool HelperThread::Start() {
  State state = state_.load(std::memory_order_relaxed);
  if (state != State::kNotStarted || !state_.compare_exchange_strong(state, State::kStarted))
    return state == State::kStarted;
  const auto run = [](void* self) -> void* {
    static_cast<HelperThread*>(self)->Run();
    return nullptr;
  };
  if (!StartDeafThread(run, this)) state_ = State::kFailed;
  return state_ == State::kStarted;
}

void HelperThread::Wake() {
  if (bell_.exchange(1) == 0) syscall(SYS_futex, &bell_, FUTEX_WAKE_PRIVATE, 1);
}

void HelperThread::Run() {
  constexpr timespec kPause{0, 250'000'000};
  pthread_detach(pthread_self());
  pthread_setname_np(pthread_self(), "gemmrepro");
  const InLibrary in_library;
  while (!HasOnlyThreadsLeft(1)) {
    bell_ = 0;
    round_();
    syscall(SYS_futex, &bell_, FUTEX_WAIT_PRIVATE, 0, &kPause);
  }
  state_ = State::kFailed;
}

void RunWithOwnDescriptors(const std::function<void()>& work) {
  const auto run = [](void* passed) -> void* {
    TakeEmptyDescriptorTable();
    (*static_cast<const std::function<void()>*>(passed))();
    return nullptr;
  };
  if (const std::optional<pthread_t> thread = StartDeafThread(run, &work))
    pthread_join(*thread, nullptr);
  else
    work();
}

}  // namespace gemmrepro
