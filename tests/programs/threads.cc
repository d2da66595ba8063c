// Eight threads, each with its own stream, make 200 rounds of calls: two good ones with m from 1
// to 8 by thread, and one that cuBLAS refuses, which is the same in every thread.
#include <latch>
#include <thread>
#include <vector>

#include "tests/programs/gemms.h"

int main() {
  constexpr int kThreads = 8;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int m = 1; m <= kThreads; ++m) {
    threads.emplace_back([&start, m] {
      start.arrive_and_wait();
      const Gemms gemms;
      for (int round = 0; round < 200; ++round) {
        Check(gemms.Classic(m));
        Check(gemms.Lt(m));
        Check(gemms.Classic(-1) - CUBLAS_STATUS_INVALID_VALUE);
      }
    });
  }
}
