#pragma once

#include <array>

#include "capture/origins/interpreter.h"
#include "capture/origins/name_book.h"

namespace gemmrepro {

// Finds the two lines of a Python stack that matter: the innermost, and the innermost of the user's
// own. One thread's own: it remembers code and lines, so that a known stack costs a few loads for
// each frame.
class PythonLines {
 public:
  struct Lines {
    NameId user = kNoName;
    NameId innermost = kNoName;  // kNoName where that is the user's.
    bool waits_in_backward = false;

    bool any() const { return user != kNoName || innermost != kNoName; }
  };

  PythonLines(const Interpreter& python, NameBook& names) : python_(python), names_(names) {}

  Lines OfOwnThread(uintptr_t thread_state);
  // Nothing unless that thread is waiting for a backward pass of PyTorch.
  Lines OfThreadInBackward(uintptr_t thread_state);

 private:
  struct Line {
    uint64_t identity = 0;
    NameId id = kNoName;
    bool is_users = false;
    bool waits_in_backward = false;
  };

  // By QuickIdentity(). One multiplication, since this is done for every frame.
  uint64_t& SlotOfCode(uint64_t code) { return installed_code_[code * 0x9E3779B97F4A7C15 >> 55]; }
  // Returns whether to go on to the next frame.
  bool Visit(Interpreter::Position position, Lines& lines);
  Line Learn(Interpreter::Position position);

  const Interpreter& python_;
  NameBook& names_;
  std::array<uint64_t, 512> installed_code_{};
  std::array<Line, 1024> lines_{};
  uintptr_t backward_code_ = 0;
};

}  // namespace gemmrepro
