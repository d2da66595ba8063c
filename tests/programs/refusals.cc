// Prints its process id, then makes as many distinct refused calls as its argument says, each after
// a good one. It succeeds if every call returned what it should.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "tests/programs/gemms.h"

int main(int argc, char** argv) {
  const Gemms gemms;
  std::printf("%d\n", getpid());
  std::fflush(stdout);
  for (int i = 1; argc > 1 && i <= std::atoi(argv[1]); ++i) {
    Check(gemms.Classic(4));
    Check(gemms.Classic(-i) - CUBLAS_STATUS_INVALID_VALUE);
  }
}
