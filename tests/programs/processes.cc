// Makes calls with m = 1 and goes on as its first argument says:
//   fork              a child makes calls with m = 2, then the parent with m = 3
//   idle_child        a child exits at once, then the parent makes calls with m = 3 and is killed
//   exec PROGRAM...   becomes that program
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>

#include "tests/programs/gemms.h"

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  MakeBothCalls(1);
  if (mode == "exec") return execv(argv[2], argv + 2);
  const pid_t child = fork();
  if (child == 0) {
    if (mode == "idle_child") std::exit(0);
    MakeBothCalls(2);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  Check(status);
  MakeBothCalls(3);
  if (mode == "idle_child") std::raise(SIGKILL);
}
