// libsimclock.so: in a process that preloads it, each byte of SIM_HANG_FILE puts the monotonic
// clock one second ahead. That file grows only while a simulated call hangs, so a time-out that is
// too long for any healthy call to reach still ends a hang at once. A test that moves the clock
// itself names a SIM_CLOCK_FILE, which is then used instead.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (syscall(SYS_clock_gettime, clock, time) != 0) return -1;
  const char* path = std::getenv("SIM_CLOCK_FILE");
  if (path == nullptr) path = std::getenv("SIM_HANG_FILE");
  struct stat file{};
  if (clock == CLOCK_MONOTONIC && path != nullptr && stat(path, &file) == 0)
    time->tv_sec += file.st_size;
  return 0;
}
