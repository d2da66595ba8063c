#include "capture/engine/selected_calls.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "capture/engine/host_manners.h"
#include "core/base/clock.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {
namespace {

using field::Trigger::TRIGGER_SELECTED;

// A pack compresses well only in blocks of many calls. Until there are that many, they are safe in
// the journal.
constexpr int64_t kBytesWorthABlock = CallQueue::kBytes / 8;
// How long a thread waits for a disk that takes nothing, before it gives the call up as lost.
constexpr double kLongestStallSeconds = 10;
constexpr std::chrono::minutes kLongestFlush(2);
// Pauses grow to this, or hundreds of waiting ranks would starve the ones that write.
constexpr useconds_t kLongestQueuePause = 50'000;

}  // namespace

SelectedCalls::SelectedCalls(Reporter& reporter, HelperThread& helper)
    : reporter_(reporter),
      helper_(helper),
      writer_(reporter.run(), reporter.journal(),
              [&reporter](const ReturnAddresses& all) { return reporter.frames().Of(all); }) {}

uint64_t SelectedCalls::SignatureOf(const Event& event) {
  return gemmrepro::SignatureOf(TRIGGER_SELECTED, gemmrepro::SignatureOf(event), 0);
}

[[gnu::noinline]] void SelectedCalls::CountRepeat(uint64_t signature) {
  reporter_.journal().tallies().Count(signature, TRIGGER_SELECTED);
}

int64_t SelectedCalls::NumberOf(uint64_t signature) {
  const int64_t times = reporter_.journal().tallies().Count(signature, TRIGGER_SELECTED);
  if (times > 1) return 0;
  const std::lock_guard lock(adding_mutex_);
  // Past what a run can hold, calls are not remembered: memory stays flat.
  if (seen_.size() >= kMostFilesOfKind + kMostPackedCalls)
    return seen_.Has(signature) ? 0 : seen_.size() + 1;
  return seen_.Add(signature) ? seen_.size() : 0;
}

bool SelectedCalls::Queue(const Event& event, bool for_file) {
  // To walk the stack takes longer than all the rest, so a packed call has only its caller.
  const ReturnAddresses backtrace = for_file ? ReturnAddressesHere() : ReturnAddresses();
  const std::lock_guard lock(adding_mutex_);
  Backlog* backlog = reporter_.BacklogIfRoom();
  if (backlog == nullptr || !helper_.Start()) return false;
  CallQueue& queue = for_file ? backlog->for_files : backlog->for_packs;
  CallQueue::Pushed pushed = queue.Push(event, backtrace);
  if (queue.bytes_used() > 2 * kBytesWorthABlock) helper_.Wake();
  if (pushed == CallQueue::Pushed::kFull && !is_stalled_) {
    const Shield shield;
    const double deadline = Now() + kLongestStallSeconds;
    for (useconds_t pause = 200; pushed == CallQueue::Pushed::kFull && Now() < deadline;
         pause = std::min(2 * pause, kLongestQueuePause)) {
      usleep(pause);
      pushed = queue.Push(event, backtrace);
    }
  }
  is_stalled_ = pushed == CallQueue::Pushed::kFull;
  if (is_stalled_) reporter_.Lose(Counter::kUnwritable);
  return pushed != CallQueue::Pushed::kTooLarge;
}

void SelectedCalls::WriteNow(Incident incident, const Options& options, bool for_file) {
  const Shield shield;
  reporter_.AddProcessFacts(incident);
  if (for_file && reporter_.Report(incident, options).kind != Stored::Kind::kForPack) return;
  const std::lock_guard lock(writing_mutex_);
  writer_.Pack(std::move(incident), options);
}

void SelectedCalls::Add(const Event& event, const Options& options,
                        const std::function<void(Incident&)>& attach) {
  const int64_t number = NumberOf(SignatureOf(event));
  if (number == 0) return;
  const bool for_file = number <= options.max_bundles.value_or(kMostFilesOfKind);
  if (!for_file && !options.packs_calls()) return reporter_.Lose(Counter::kOverMaxBundles);
  if (number > kMostFilesOfKind + kMostPackedCalls) return reporter_.Lose(Counter::kOverPackLimit);
  // Operands are lent only for the call, and a callback is promised the thread that made it.
  const bool is_urgent = for_file && (options.operands || Reporter::HasCallback());
  if (!is_urgent && Queue(event, for_file)) return;
  Incident incident{.trigger = TRIGGER_SELECTED, .events = {event}};
  attach(incident);
  WriteNow(std::move(incident), options, for_file);
}

void SelectedCalls::WriteWhatIsDue(const Options& options) {
  const Backlog* backlog = reporter_.journal().backlog();
  if (backlog == nullptr ||
      (backlog->for_files.bytes_used() == 0 && backlog->for_packs.bytes_used() < kBytesWorthABlock))
    return;
  const std::lock_guard lock(writing_mutex_);
  if (reporter_.journal().status().ending != Ending::kNone) return;
  std::string trouble;
  RunWithOwnDescriptors([&] {
    try {
      writer_.Drain(options);
    } catch (const std::exception& error) {
      trouble = error.what();
    }
  });
  if (trouble.empty()) trouble = writer_.trouble();
  if (!trouble.empty()) SayTrouble(trouble);
}

void SelectedCalls::Flush(const Options& options) {
  if (reporter_.journal().backlog() == nullptr) return;
  const Shield shield;
  // Not without end: the helper may be waiting for the loader's lock, which this thread may hold.
  const std::unique_lock lock(writing_mutex_, std::chrono::system_clock::now() + kLongestFlush);
  if (!lock.owns_lock()) return;
  writer_.Drain(options);
  if (!writer_.trouble().empty()) SayTrouble(writer_.trouble());
}

}  // namespace gemmrepro
