// Follows the program's calls to the driver. It writes them to the journal's log, and keeps what is
// needed to read that: the order among streams, and what each graph holds. Safe from any thread.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "capture/timeline/driver_functions.h"
#include "capture/timeline/graphs.h"
#include "capture/timeline/last_writers.h"
#include "core/base/spin_lock.h"
#include "core/cuda/driver.h"

namespace gemmrepro {

// Where some work went.
struct Launched {
  Order order = 0;  // 0 where it could not be followed.
  StreamKey stream = 0;
  bool runs = false;  // Else it was captured.
  bool stream_is_stuck = false;
};

// What a GEMM has queued.
struct QueuedWork {
  int operations = 0;
  Order order = 0;  // Of the last.
  StreamKey stream = 0;
};

struct Race {
  Writer first;
  Writer second;
  Role role;  // What the memory is to the second.
};

struct GraphLaunch {
  std::shared_ptr<Graph> graph;
  // The GEMMs whose buffers were freed, and may not have been mapped again.
  std::vector<std::pair<Graph::Suspect, Event>> suspects;
};

class Timeline {
 public:
  explicit Timeline(TimelineLog& log) : log_(log), streams_(log), writers_(streams_, log) {}

  // To be read before the host begins to wait.
  Order horizon() const { return horizon_.load(std::memory_order_acquire); }

  // These follow a call that has succeeded.

  Launched NoteKernel(const Driver& cuda, CUstream stream, const Activity& launch);
  Launched NoteStreamWork(const Driver& cuda, const DriverCall& call);
  void NoteOrdering(const Driver& cuda, const DriverCall& call, Order horizon);
  void NoteGraphChange(const Driver& cuda, const DriverCall& call);
  void NoteAllocation(const Driver& cuda, const DriverCall& call);
  void NoteFree(const Driver& cuda, const DriverCall& call, const FreedRange& range);

  // This one follows a failure too.
  void NoteEndOfCapture(const Driver& cuda, const DriverCall& call, CUresult result);

  // These come before the call: its handle may be another object's as soon as it returns, or it
  // cannot be asked about by then.
  void BeforeCapture(const Driver& cuda, CUstream stream);
  void BeforeDestruction(const Driver& cuda, const DriverCall& call);
  GraphLaunch BeforeGraphLaunch(uint64_t executable);

  Launched NoteGraphLaunch(const Driver& cuda, CUstream stream, const Graph& graph,
                           const Origin& origin, std::optional<Race>& race);
  void NoteMappedAgain(Graph& graph, const HeldBuffer& buffer);

  // The number of the graph that the stream is being captured into, or 0.
  uint32_t CaptureOf(const Driver& cuda, CUstream stream);
  // `captured` is the call, where it went into a graph.
  std::optional<Race> NoteGemm(int64_t sequence, Writes writes, const QueuedWork& work,
                               const Event* captured);

  // timeline_company.cc

  bool HasCompany(const Driver& cuda, CUstream stream);
  // Of a GEMM that has just been queued. Later launches join it for as long as the caller keeps it.
  std::shared_ptr<const Company> FollowCompany(const QueuedWork& work);
  Company SoFar(const Company& company) const;

  // The first and last of the GEMMs that an executable holds, by their numbers. Zeros for none.
  std::pair<int64_t, int64_t> GemmRangeOf(uint64_t executable);

  // Of a wait of the library's own, under --culprit or for a test.
  void NoteWaitFor(const Launched& launched, bool has_finished);
  void NoteFault(int error, int device, std::string_view noticed_by);
  void NoteGap();
  // Something that was not seen may have ordered the streams.
  void PresumeAllDone();

  bool MayBeCapturing() const;
  bool has_fault() const { return has_fault_; }
  bool HasFinished(const Launched& launched);
  std::unique_ptr<TimelineLog> Snapshot() const;
  std::vector<Event> GemmsOfGraph(uint32_t number) const;

 private:
  using Lock = std::unique_lock<SpinLock>;

  // Null where it cannot be followed. It may let go of the lock for a moment.
  Stream* StreamOf(const Driver& cuda, CUstream handle, Lock& lock);
  Stream* AddStream(const Driver& cuda, CUstream handle, StreamKey key, Lock& lock);
  Order Append(Stream& stream, const Activity& activity);
  Launched Launch(Stream& stream, const Activity& launch);
  void NoteEventRecord(Stream& stream, const DriverCall& call);
  void NoteEventWait(Stream& waiter, const DriverCall& call);
  [[gnu::noinline]] void JoinCompanies(const Stream& stream, Activity launch);
  std::optional<Race> NoteWrites(const Stream& stream, Writes writes, const Writer& writer);

  mutable SpinLock mutex_;
  std::atomic<Order> horizon_ = 0;
  std::atomic<bool> has_fault_ = false;
  TimelineLog& log_;
  Streams streams_;
  Graphs graphs_;
  LastWriters writers_;
  std::vector<std::weak_ptr<Company>> companies_;
  // The stream that all of those are of, which then need not look at them. Else kSeveralStreams.
  static constexpr int kSeveralStreams = -1;
  int stream_of_companies_ = kSeveralStreams;
};

}  // namespace gemmrepro
