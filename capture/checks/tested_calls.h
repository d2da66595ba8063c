// Each distinct call is tested once, before it first runs. This decides what becomes of it, and
// remembers that. Safe from any thread.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "capture/bundling/incident.h"
#include "capture/checks/guard.h"
#include "capture/checks/test_bench.h"

namespace gemmrepro {

// What holds for every call that is like the tested one.
struct Standing {
  bool is_covered = false;  // A test stands for it, be that of its replacement.
  int64_t retry_at_ms = 0;  // Where it lacked memory. Else 0.
  // With no call in it. Each call that has it counts as one more occurrence.
  std::shared_ptr<const Incident> failure;
  std::shared_ptr<const Replacement> replacement;

  bool is_ordinary() const { return !failure && !replacement && retry_at_ms == 0; }
};

// It lies on the program's stack while the call runs, so whatever is large is held by pointer.
struct Admission {
  Standing standing;
  bool is_new = false;
  std::shared_ptr<const Incident> failure;  // Also where it is not steady enough to stand.
  uint64_t key = 0;
  std::unique_ptr<const Call> faulted_replacement;  // The GPU faulted while this was tried.
  std::string news;  // Of a call that is avoided, and so has no bundle.
};

// The evidence of a test that has failed: what it showed, and how steadily it does so.
Incident FailureOf(TestBench& bench, const Case& subject, const TestResult& test);

class TestedCalls {
 public:
  explicit TestedCalls(Counters& counters) : counters_(counters) {}

  // Equal for calls that one test stands for, in this process.
  static uint64_t KeyOf(const Event& event, const CheckContext& context, const Options& options);
  std::optional<Standing> Find(uint64_t key);
  Admission Admit(TestBench& bench, const Options& options, const Event& event, uint64_t key);
  // For a call that has failed after all. It is tested again before it next runs.
  void Revoke(TestBench& bench, const Options& options, const Event& event);
  // The same for a replacement, which is not chosen for that call again.
  void Reject(uint64_t key, const Config& replacement);

 private:
  Admission Examine(TestBench& bench, const Options& options, const Event& event, Guard& guard);
  Admission Hold(TestBench& bench, const Options& options, const Event& event, Guard& guard);
  Admission Avoid(const std::optional<Replacement>& replacement, const std::string& reason);
  Admission AfterFailure(Guard* guard, Incident failure);

  Counters& counters_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Standing> standings_;
  std::unordered_map<uint64_t, std::vector<Config>> rejected_;
};

}  // namespace gemmrepro
