// What orders the work of a process's streams.
//
// Every activity has a number, its order. Each stream has a vector clock: for every other stream,
// the last activity there that its next one will wait for. An event carries its stream's clock to
// whoever waits for it. When the host waits, it learns a clock too, and that in two strengths:
//
//  - `finished` is certain. Those launches cannot be the one that faults.
//  - `presumed` also takes in what may have made the host wait, such as a copy to its memory or a
//    callback. Nothing that is presumed done is said to race, so a doubt raises no alarm.
//
// A stream that is being captured has a second state for that time, so the order inside a graph is
// kept apart from that of the work which runs.
#pragma once

#include <cuda.h>

#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "capture/journal/timeline_log.h"

namespace gemmrepro {

struct Graph;

// By StreamSlot. What lies past its end is 0.
using Clock = std::vector<Order>;

// A stream's handle, or for a default stream a number made of its context.
using StreamKey = uint64_t;

struct StreamFacts {
  CUcontext context = nullptr;
  int device = -1;
  bool is_legacy = false;
  bool is_blocking = false;  // It takes turns with the legacy stream of its context.
};

struct Stream : StreamFacts {
  StreamSlot slot = 0;
  StreamKey key = 0;  // 0 once it is gone.
  Order last = 0;
  Order last_launch = 0;
  Clock follows;
  std::shared_ptr<Graph> capture;
  Stream* suspended = nullptr;  // Its state from before the capture.
  bool is_stuck = false;        // --culprit has given up waiting for it.
};

class Streams {
 public:
  explicit Streams(TimelineLog& log) : log_(log) {}

  Stream* Find(StreamKey key);
  // Null where the log has no room for another. That is a gap.
  Stream* Add(StreamKey key, const StreamFacts& facts);
  void Remove(StreamKey key);
  void RemoveAll();
  // Returns the state that the stream has until EndCapture().
  Stream* JoinCapture(Stream& stream, std::shared_ptr<Graph> graph);
  void EndCapture(const Graph* graph);

  // The stream has been given more work.
  void Advance(Stream& stream, Order order);
  void Record(uint64_t event, const Stream& stream);
  void RecordUnknown(uint64_t event);
  void Forget(uint64_t event) { marks_.erase(event); }
  // Returns the order of the event's mark, or 0.
  Order Wait(Stream& stream, uint64_t event);
  // The graph that a stream joins by waiting for the event, or null.
  std::shared_ptr<Graph> CaptureOf(uint64_t event) const;

  // The host has seen it done. `horizon` is the last order from before it began to wait.
  void Finish(const Stream& stream, Order horizon);
  void FinishEvent(uint64_t event, Order horizon);
  void FinishContext(CUcontext context, Order horizon);
  // The same, by a wait that the program did not make. A race that this hides is still one.
  void FinishUnknownToProgram(const Stream& stream, Order horizon);
  void Presume(const Stream& stream);
  void NoteUnseenWait();
  void PresumeAll() { all_presumed_ = log_.last_order; }

  // Whether the next work of `stream` waits for that activity of the other.
  bool Follows(const Stream& stream, StreamSlot other, Order order) const;
  // Whether another stream of its GPU has a launch that it does not wait for.
  bool HasCompany(const Stream& stream) const;
  bool IsAnyCaptured() const;

 private:
  struct Mark {
    Clock clock;
    Order order = 0;  // 0 for an event that stands for unknown work.
    std::weak_ptr<Graph> capture;
    bool is_captured = false;
  };

  Stream* Vacancy();
  void TakeTurns(Stream& stream);
  void FinishUpTo(const Clock& clock);

  TimelineLog& log_;
  std::deque<Stream> slots_;
  std::unordered_map<StreamKey, Stream*> by_key_;
  Stream* recent_ = nullptr;
  bool has_blocking_ = false;
  std::unordered_map<uint64_t, Mark> marks_;
  Clock presumed_;
  Order all_presumed_ = 0;
};

}  // namespace gemmrepro
