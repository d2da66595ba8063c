#include "replay/record/hang_watch.h"

#include "capture/bundling/death.h"
#include "core/base/clock.h"

namespace gemmrepro {
namespace {

constexpr double kSilenceSeconds = 2;
// By then the driver has not even let the process ask about its GPU.
constexpr double kNoAnswerSeconds = 10;
// A process that still makes calls this long after the signal is not stopping. Its GPU is then left
// alone, since to ask about that would ruin a graph capture.
constexpr double kShrugSeconds = 5;

}  // namespace

void HangWatch::NoteStopSignal() {
  told_at_ = Now();
  if (state_ != State::kOff) return;
  state_ = State::kWaiting;
  quiet_since_ = Now();
  calls_ = journal_.calls();
}

bool HangWatch::HasCallInFlightNow() const { return HasCallInFlight(journal_.Copy()->Events()); }

HangWatch::News HangWatch::LookBack() {
  const bool hung = hangs();
  if (told_at_ && journal_.calls() != calls_) {
    calls_ = journal_.calls();
    quiet_since_ = Now();
    if (Now() - *told_at_ > kShrugSeconds) told_at_.reset();
    state_ = told_at_ ? State::kWaiting : State::kOff;
  } else if ((state_ == State::kHangsInCall && !HasCallInFlightNow()) ||
             (state_ == State::kHangsOnGpu && journal_.status().gpu_work == GpuWork::kDone)) {
    state_ = State::kOff;
  }
  return hung && !hangs() ? News::kGoesOnAfterAll : News::kNone;
}

HangWatch::News HangWatch::JudgeSilence(double seconds) {
  std::atomic<GpuWork>& gpu_work = journal_.status().gpu_work;
  if (state_ == State::kWaiting) {
    state_ = HasCallInFlightNow() ? State::kHangsInCall : State::kAskedGpu;
    if (state_ == State::kAskedGpu) gpu_work = GpuWork::kAsked;
  } else if (gpu_work == GpuWork::kDone) {
    state_ = State::kOff;
  } else if (gpu_work == GpuWork::kUnfinished ||
             (gpu_work == GpuWork::kLooking && seconds > kNoAnswerSeconds)) {
    state_ = State::kHangsOnGpu;
  }
  return hangs() ? News::kHangs : News::kNone;
}

HangWatch::News HangWatch::Look() {
  const News news = LookBack();
  if (news != News::kNone || state_ == State::kOff || hangs()) return news;
  const ProcessState process = StateOf(journal_.owner().process);
  if (process == ProcessState::kGone) state_ = State::kOff;
  if (process == ProcessState::kStopped) quiet_since_ = Now();
  const double silence = Now() - quiet_since_;
  return state_ != State::kOff && silence >= kSilenceSeconds ? JudgeSilence(silence) : News::kNone;
}

}  // namespace gemmrepro
