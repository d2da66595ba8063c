#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "capture/bundling/bundle_store.h"
#include "capture/bundling/signature_set.h"
#include "capture/engine/own_journal.h"
#include "capture/probes/backtrace.h"
#include "capture/timeline/timeline.h"
#include "core/cuda/driver.h"

namespace gemmrepro {

// Writes the bundles of the process's failures, and says so. Nothing here is on the path of an
// ordinary call. Safe from any thread.
class Reporter {
 public:
  explicit Reporter(const Options& options)
      : own_(options), timeline_(own_.journal().timeline()), store_(own_.run()) {}

  Journal& journal() const { return own_.journal(); }
  const RunFolder& run() const { return own_.run(); }
  Timeline& timeline() { return timeline_; }
  const Timeline& timeline() const { return timeline_; }
  FrameNames& frames() { return frames_; }
  bool is_under_record() const { return run().identity().recorder != 0; }
  Backlog* BacklogIfRoom() { return own_.BacklogIfRoom(); }

  // Brings the journal's facts up to date with a call site, library or GPU that may be new.
  void NoteCallSite(const Driver* cuda, uint64_t caller, int version, int device);
  void NoteMachine(const Driver* cuda, int version, int device);
  // Counts a failure, and returns whether it needs a bundle: it is the first of its kind in this
  // process, or its bundle has been deleted.
  bool CountFailure(uint64_t signature, unsigned trigger);
  // Whether the caller is the first to see this fault, and so has to report it. The calls that
  // fail on a dead context are no further faults.
  bool IsFirstToSeeFault(int device);
  // The calls before a fault on `device`.
  void ReportFault(int device, int cuda_error, const Options& options,
                   const std::function<void(Incident&)>& amend = nullptr);
  // "GEMM 7: cublasSgemm, m=2 n=3 k=4, at train.py:41 in step".
  std::string NameOfCall(const Event& event) const;
  void AddProcessFacts(Incident& incident);
  // It adds those facts itself.
  Stored Report(Incident incident, const Options& options);
  void Lose(Counter reason);
  // The process is ending in good order.
  void Close(int exit_code, const Options& options);
  // It is ending from a signal handler, where this much is safe.
  void Abandon(Ending ending, int exit_code) const { own_.Abandon(ending, exit_code); }

  // Called with the path of each bundle. It outlives any one reporter.
  static void SetCallback(std::function<void(const std::string&)> callback);
  static bool HasCallback();

 private:
  OwnJournal own_;
  Timeline timeline_;
  FrameNames frames_;
  std::mutex store_mutex_;
  BundleStore store_;
  std::mutex mutex_;  // For all that follows.
  std::set<std::pair<int, int>> noted_;
  bool noted_driver_ = false;
  std::vector<int> devices_;
  SignatureSet untallied_;
  std::map<uint64_t, std::string> failure_paths_;
  std::set<int> faulted_devices_;
};

}  // namespace gemmrepro
