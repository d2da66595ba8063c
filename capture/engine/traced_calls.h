// What --trace adds to a call, and who writes the trace when. Safe from any thread.
#pragma once

#include <optional>

#include "capture/checks/tracer.h"
#include "capture/engine/helper_thread.h"
#include "capture/engine/invocation.h"
#include "capture/engine/reporter.h"
#include "core/run/log_listener.h"

namespace gemmrepro {

class TracedCalls {
 public:
  TracedCalls(Reporter& reporter, HelperThread& helper, Resources& resources)
      : reporter_(reporter), helper_(helper), resources_(resources) {}

  // The tracing of one call. It throws nothing, and where it fails the trace has a gap.
  class Call {
   public:
    // With no plan, it only listens to what is launched.
    Call(TracedCalls& owner, GemmScope& scope, std::shared_ptr<const TracePlan> plan) noexcept;
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { scope_.kernels = nullptr; }

    // Learns from cuBLASLt's log which algorithm the call gets, unless another thread has the log.
    void ListenForAlgorithm(const Cublas& cublas) noexcept;
    void Finish(int status, const Algorithm& known) noexcept;

    std::shared_ptr<const TracePlan> plan;

   private:
    TracedCalls& owner_;
    GemmScope& scope_;
    KernelsOfCall kernels_;
    std::unique_lock<std::mutex> log_lock_;
    std::unique_ptr<LogListener> log_;
  };

  // For the current context. Null where the call cannot be traced.
  std::shared_ptr<const TracePlan> Plan(const Driver& cuda, const Event& event,
                                        const Options& options, bool is_before_call) noexcept;
  bool has_begun() const { return tracer_.load(std::memory_order_acquire) != nullptr; }
  // After the host has waited for the GPU, or has launched a graph.
  [[gnu::noinline]] void Collect() noexcept;
  // Of the helper thread.
  void WriteWhatIsDue();
  // With `is_last`, the process ends in good order.
  void Flush(bool is_last);

 private:
  Tracer* Begin(const Options& options);

  std::atomic<Tracer*> tracer_ = nullptr;
  Reporter& reporter_;
  HelperThread& helper_;
  Resources& resources_;
  std::mutex writing_mutex_;
  bool cannot_write_ = false;
};

}  // namespace gemmrepro
