// The calls that --all or --match selects, on the side of the threads that make them. Such a thread
// only puts a new call into the journal's backlog. The helper thread writes it.
#pragma once

#include <mutex>

#include "capture/bundling/selected_writer.h"
#include "capture/bundling/signature_set.h"
#include "capture/engine/helper_thread.h"
#include "capture/engine/reporter.h"

namespace gemmrepro {

// Safe from any thread.
class SelectedCalls {
 public:
  SelectedCalls(Reporter& reporter, HelperThread& helper);

  // Counts it, and stores it if it is new. `attach` gives an incident its operands.
  void Add(const Event& event, const Options& options,
           const std::function<void(Incident&)>& attach);
  // For the helper thread's rounds.
  void WriteWhatIsDue(const Options& options);
  // Returns once the backlog is in its files.
  void Flush(const Options& options);
  // For a call that Add() has had already.
  static uint64_t SignatureOf(const Event& event);
  void CountRepeat(uint64_t signature);

 private:
  // Its place among the process's distinct selected calls, from 1. 0 for a repeat.
  int64_t NumberOf(uint64_t signature);
  // False if it has to be written here and now.
  bool Queue(const Event& event, bool for_file);
  void WriteNow(Incident incident, const Options& options, bool for_file);

  Reporter& reporter_;
  HelperThread& helper_;
  std::mutex adding_mutex_;
  SignatureSet seen_;
  bool is_stalled_ = false;
  std::timed_mutex writing_mutex_;
  SelectedWriter writer_;
};

}  // namespace gemmrepro
