// --trace: keeps every GEMM's call, line, kernels and fingerprints. Safe from any thread.
//
// A job behind each call takes the fingerprints, and posts them to a ring in the host's memory. The
// hooks copy what has arrived into the journal's spool, and the helper thread writes that to the
// file. So nothing waits, and a kill loses no GEMM that the program had waited for.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "capture/checks/fingerprinter.h"
#include "capture/checks/trace_book.h"
#include "capture/options/options.h"

namespace gemmrepro {

// What is done for a call, and again for each repeat of it. One thread's own.
struct TracePlan {
  Queue queue;
  const Fingerprinter& fingerprinter;
  Event event;
  FingerprintPlan regions;
  FingerprintSums* sums = nullptr;
  uint64_t key = 0;
  bool is_new = false;  // The trace has no definition of its call yet.
};

class Tracer {
 public:
  Tracer(const Journal& journal, TraceSpool& spool, const RunIdentity& run, const Options& options);

  // Null for a call that cannot be traced.
  std::shared_ptr<const TracePlan> Plan(const CheckContext& context, const Event& event,
                                        bool is_before_call);
  static void BeforeCall(const TracePlan& plan);
  void AfterCall(const TracePlan& plan, int64_t sequence, const Origin& origin,
                 const KernelsOfCall& kernels, const Algorithm& ran);
  static void AfterFailedCall(const TracePlan& plan);
  void NoteUntracedCall();

  // Takes in what the GPU has posted.
  void Collect();
  // Of what is not in the file yet.
  int64_t bytes_waiting();
  bool is_worth_writing() const { return spool_.bytes_used() > TraceSpool::kBytes / 4; }
  // One thread at a time. Throws Error where it cannot, and the trace then stops.
  void WriteInto(const std::string& folder);
  // The process ends in good order.
  void End();

 private:
  void CollectLocked();
  void Stop();

  Counters& counters_;
  TraceSpool& spool_;
  const int64_t most_bytes_;
  std::mutex mutex_;  // For all that follows.
  TraceBook book_;
  std::map<const CheckContext*, std::unique_ptr<Fingerprinter>> fingerprinters_;
  std::map<std::pair<int, uint64_t>, uint32_t> streams_;  // By thread and handle.
  uint32_t last_stream_ = 0;
  int64_t awaited_ = 0;  // The posts that are due from calls outside graphs.
  bool has_stopped_ = false;
};

}  // namespace gemmrepro
