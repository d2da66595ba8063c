#pragma once

#include <array>

#include "capture/origins/name_book.h"
#include "capture/probes/backtrace.h"

namespace gemmrepro {

// Names the function of a C or C++ program that called into CUDA. To walk the stack takes
// microseconds, so it remembers where on the stack that function's return address lay. If the same
// address lies there at the next call of the same depth, it is the same function. One thread's own.
class NativeCaller {
 public:
  NativeCaller(FrameNames& frames, NameBook& names) : frames_(frames), names_(names) {}

  // `hook_frame` is an address in the hook's own frame. `what` tells apart calls of one depth, and
  // `kernel` names the stub that launches one, which is not the caller that is sought.
  NameId Find(const void* hook_frame, uint64_t what, NameId kernel);

 private:
  struct Site {
    uint64_t key = 0;
    const uint64_t* place = nullptr;  // Null where no function could be named.
    uint64_t return_address = 0;
    NameId name = kNoName;
  };

  Site Learn(NameId kernel);

  FrameNames& frames_;
  NameBook& names_;
  // Several functions may launch one kernel from one depth.
  std::array<std::array<Site, 8>, 64> sites_{};
  size_t learned_ = 0;
};

}  // namespace gemmrepro
