// Tests calls with exact data inside a running program, in memory and a stream of the library's
// own. It waits for that stream alone, so it orders none of the program's work, and it can run
// while the program captures a graph.
#pragma once

#include <functional>
#include <mutex>

#include "capture/checks/resources.h"
#include "capture/probes/context.h"
#include "core/run/runner.h"

namespace gemmrepro {

struct TestResult {
  enum Kind : uint8_t {
    kPassed,
    kFailed,
    kUntestable,  // It cannot be judged, or cuBLAS refused it.
    kNoRoom,
    kFaulted,  // The context is dead.
  };

  Kind kind = kUntestable;
  RunResult run;
};

// The call apart from the program: outside any graph, and with no memory shared between operands.
Case CaseToTest(const Call& call);

// Holds the context's lock on tests for as long as it lives.
class TestBench {
 public:
  // `in_cublas` is called with true before each call of cuBLAS, and with false once it has
  // finished.
  TestBench(CheckContext& context, const Cublas& cublas, int64_t memory_cap,
            std::function<void(bool)> in_cublas);

  // A subject that names an algorithm must have its bytes.
  TestResult Test(const Case& subject);
  // Whether several runs on data that is rounded give the same bits. Nothing if they cannot be
  // made.
  std::optional<bool> RepeatsItsBits(const Case& subject);

  Launcher& launcher() { return launcher_; }
  const CheckContext& context() const { return context_; }
  uint64_t stack_identity();

 private:
  TestResult Run(const Case& subject, Coverage coverage);

  CheckContext& context_;
  std::lock_guard<std::mutex> lock_;
  RelaxedCapture relaxed_;
  int64_t memory_cap_;
  std::function<void(bool)> in_cublas_;
  Launcher launcher_;
};

}  // namespace gemmrepro
