// Lets one thread make its calls exactly while another is inside a function of this library.
#include <semaphore>

#include "tests/programs/gemms.h"

namespace {

std::binary_semaphore arrived(0);
std::binary_semaphore let(0);
std::binary_semaphore done(0);

}  // namespace

extern "C" void MakeCallsWhenLet(int m) {
  arrived.release();
  let.acquire();
  MakeBothCalls(m);
  done.release();
}

extern "C" void AwaitCaller() { arrived.acquire(); }

extern "C" void LetAndAwaitCalls() {
  let.release();
  done.acquire();
}
