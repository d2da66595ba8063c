// soak CALLS: four threads share that many GEMMs, and the program prints its resident bytes after
// each tenth of them. One call in eight is a real product. The rest are empty, which costs the GPU
// nothing and the hooks as much.
#include <unistd.h>

#include <barrier>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "tests/programs/gemms.h"

namespace {

// The journal's ring has a fixed size, but a page of it is resident only once a new call has used
// it. Repeated calls reach its end at a time that depends on the clock, so each thread begins with
// more distinct calls than it holds.
constexpr int kDistinctCallsAtFirst = 2048;

int MakeCall(const Gemms& gemms, int part, int call) {
  if (part == 0 && call < kDistinctCallsAtFirst) return gemms.Empty(call + 1);
  const int m = 1 + call / 16 % 61;
  return call % 16 == 0 ? gemms.Lt(m) : gemms.Classic(call % 8 == 0 ? m : 0);
}

}  // namespace

int main(int argc, char** argv) {
  constexpr int kThreads = 4;
  constexpr int kParts = 10;
  if (argc != 2) return 2;
  const int each = std::stoi(argv[1]) / kThreads / kParts;
  std::barrier part_done(kThreads, []() noexcept {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    std::cout << pages * sysconf(_SC_PAGESIZE) << '\n';
  });
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&] {
      const Gemms gemms;
      for (int part = 0; part < kParts; ++part) {
        for (int call = 0; call < each; ++call) Check(MakeCall(gemms, part, call));
        part_done.arrive_and_wait();
      }
    });
  }
}
