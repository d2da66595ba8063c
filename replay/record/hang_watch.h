// Whether a process that was told to stop, and lives on, is stuck. To make no calls is not enough:
// it may be saving a checkpoint. It hangs if a call does not return, or its GPU does not finish.
#pragma once

#include <optional>

#include "capture/journal/journal.h"

namespace gemmrepro {

class HangWatch {
 public:
  enum class News : uint8_t { kNone, kHangs, kGoesOnAfterAll };

  explicit HangWatch(const Journal& journal) : journal_(journal) {}

  void NoteStopSignal();
  // To be called a few times a second while needs_looks().
  News Look();
  // The last look, once the process has ended.
  News LookBack();

  bool needs_looks() const { return state_ != State::kOff; }
  // False again once it has shrugged that off, and gone on with its work.
  bool was_told_to_stop() const { return told_at_.has_value(); }

 private:
  enum class State : uint8_t { kOff, kWaiting, kAskedGpu, kHangsInCall, kHangsOnGpu };

  bool hangs() const { return state_ == State::kHangsInCall || state_ == State::kHangsOnGpu; }
  bool HasCallInFlightNow() const;
  News JudgeSilence(double seconds);

  const Journal& journal_;
  State state_ = State::kOff;
  std::optional<double> told_at_;
  double quiet_since_ = 0;
  int64_t calls_ = 0;
};

}  // namespace gemmrepro
