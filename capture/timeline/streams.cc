#include "capture/timeline/streams.h"

#include <algorithm>
#include <utility>

#include "capture/timeline/graphs.h"

namespace gemmrepro {
namespace {

Order At(const Clock& clock, size_t slot) { return slot < clock.size() ? clock[slot] : 0; }

void Raise(Clock& clock, size_t slot, Order order) {
  if (slot >= clock.size()) clock.resize(slot + 1);
  clock[slot] = std::max(clock[slot], order);
}

void Join(Clock& clock, const Clock& other) {
  for (size_t slot = other.size(); slot-- > 0;) Raise(clock, slot, other[slot]);
}

// With all that the stream has been given so far.
void Join(Clock& clock, const Stream& stream) {
  Join(clock, stream.follows);
  Raise(clock, stream.slot, stream.last);
}

}  // namespace

Stream* Streams::Find(StreamKey key) {
  if (recent_ != nullptr && recent_->key == key) return recent_;
  const auto found = by_key_.find(key);
  return found != by_key_.end() ? recent_ = found->second : nullptr;
}

// Orders only grow, so what other clocks say of a slot's last stream claims nothing of its next.
Stream* Streams::Vacancy() {
  const auto is_idle = [&](const Stream& x) {
    return x.last_launch <= log_.streams[x.slot].finished;
  };
  auto found =
      std::ranges::find_if(slots_, [&](const Stream& x) { return x.key == 0 && is_idle(x); });
  if (found != slots_.end()) return &*found;
  if (slots_.size() < TimelineLog::kStreams) {
    slots_.emplace_back();
    slots_.back().slot = slots_.size() - 1;
    return &slots_.back();
  }
  // The default streams of threads that have ended are never destroyed.
  found = std::ranges::find_if(
      slots_, [&](const Stream& x) { return is_idle(x) && !x.capture && Find(x.key) == &x; });
  if (found == slots_.end()) return nullptr;
  PresumeAll();
  Remove(found->key);
  return &*found;
}

Stream* Streams::Add(StreamKey key, const StreamFacts& facts) {
  Stream* stream = Vacancy();
  if (stream == nullptr) {
    log_.has_gaps = 1;
    return nullptr;
  }
  // What the slot's last stream was given is done, or was only captured.
  Raise(presumed_, stream->slot, stream->last);
  *stream = {facts, stream->slot, key};
  log_.streams[stream->slot].device = facts.device;
  has_blocking_ |= facts.is_blocking;
  return by_key_[key] = recent_ = stream;
}

void Streams::Remove(StreamKey key) {
  Stream* stream = Find(key);
  if (stream == nullptr) return;
  by_key_.erase(key);
  if (stream->suspended != nullptr) stream->suspended->key = 0;
  stream->key = 0;
  stream->capture.reset();
  stream->suspended = recent_ = nullptr;
}

void Streams::RemoveAll() {
  while (!by_key_.empty()) Remove(by_key_.begin()->first);
  marks_.clear();
  PresumeAll();
}

Stream* Streams::JoinCapture(Stream& stream, std::shared_ptr<Graph> graph) {
  if (stream.capture) return &stream;
  Stream* captured = Add(stream.key, {stream.context, stream.device});
  if (captured == nullptr) return nullptr;
  captured->capture = std::move(graph);
  if (captured != &stream) captured->suspended = &stream;
  return captured;
}

void Streams::EndCapture(const Graph* graph) {
  for (Stream& stream : slots_) {
    if (stream.capture.get() != graph) continue;
    Stream* resumed = std::exchange(stream.suspended, nullptr);
    Remove(stream.key);
    if (resumed != nullptr) by_key_[resumed->key] = resumed;
  }
}

[[gnu::noinline]] void Streams::TakeTurns(Stream& stream) {
  for (const Stream& other : slots_) {
    const bool takes_turns = stream.is_legacy ? other.is_blocking : other.is_legacy;
    if (takes_turns && other.context == stream.context &&
        other.last > At(stream.follows, other.slot))
      Join(stream.follows, other);
  }
}

void Streams::Advance(Stream& stream, Order order) {
  if (has_blocking_ && (stream.is_legacy || stream.is_blocking)) TakeTurns(stream);
  stream.last = order;
}

void Streams::Record(uint64_t event, const Stream& stream) {
  Mark& mark = marks_[event];
  mark.clock = stream.follows;
  Raise(mark.clock, stream.slot, stream.last);
  mark.order = stream.last;
  mark.capture = stream.capture;
  mark.is_captured = stream.capture != nullptr;
}

void Streams::RecordUnknown(uint64_t event) { marks_[event] = {}; }

std::shared_ptr<Graph> Streams::CaptureOf(uint64_t event) const {
  const auto mark = marks_.find(event);
  return mark != marks_.end() ? mark->second.capture.lock() : nullptr;
}

// An event that was not seen to be recorded may be another process's, which may wait for this one.
Order Streams::Wait(Stream& stream, uint64_t event) {
  const auto mark = marks_.find(event);
  if (mark == marks_.end() || mark->second.order == 0) {
    PresumeAll();
    return 0;
  }
  Join(stream.follows, mark->second.clock);
  return mark->second.order;
}

void Streams::FinishUpTo(const Clock& clock) {
  for (size_t slot = 0; slot < clock.size(); ++slot)
    log_.streams[slot].finished = std::max(log_.streams[slot].finished, clock[slot]);
}

void Streams::FinishUnknownToProgram(const Stream& stream, Order horizon) {
  Order& finished = log_.streams[stream.slot].finished;
  finished = std::max(finished, std::min(stream.last, horizon));
  // Else another thread has added to it meanwhile, and the clock is ahead of what was waited for.
  if (stream.last <= horizon) FinishUpTo(stream.follows);
}

void Streams::Finish(const Stream& stream, Order horizon) {
  if (stream.capture) return;
  FinishUnknownToProgram(stream, horizon);
  Presume(stream);
}

void Streams::NoteUnseenWait() {
  PresumeAll();
  for (const Stream& stream : slots_) {
    if (stream.capture) stream.capture->orders_unseen = true;
  }
}

void Streams::FinishEvent(uint64_t event, Order horizon) {
  const auto found = marks_.find(event);
  if (found == marks_.end()) return;
  const Mark& mark = found->second;
  if (mark.order == 0) return PresumeAll();
  if (!mark.is_captured && mark.order <= horizon) FinishUpTo(mark.clock);
  Join(presumed_, mark.clock);
}

void Streams::FinishContext(CUcontext context, Order horizon) {
  for (const Stream& stream : slots_) {
    if (stream.context == context) Finish(stream, horizon);
  }
}

void Streams::Presume(const Stream& stream) {
  Join(presumed_, stream);
  if (!stream.is_legacy || !has_blocking_) return;
  for (const Stream& other : slots_) {
    if (other.is_blocking && other.context == stream.context) Join(presumed_, other);
  }
}

bool Streams::IsAnyCaptured() const {
  return std::ranges::any_of(slots_,
                             [](const Stream& stream) { return stream.capture != nullptr; });
}

bool Streams::HasCompany(const Stream& stream) const {
  return std::ranges::any_of(slots_, [&](const Stream& other) {
    return other.device == stream.device && other.last_launch > log_.streams[other.slot].finished &&
           !Follows(stream, other.slot, other.last_launch);
  });
}

bool Streams::Follows(const Stream& stream, StreamSlot other, Order order) const {
  return other == stream.slot ||
         order <= std::max({At(stream.follows, other), At(presumed_, other), all_presumed_});
}

}  // namespace gemmrepro
