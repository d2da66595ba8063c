// What every hook of the driver does: it makes the call once, and tells the timeline of it.
#pragma once

#include <mutex>

#include "capture/engine/hazards.h"
#include "capture/engine/invocation.h"
#include "capture/engine/launch_waiter.h"
#include "capture/engine/reporter.h"
#include "capture/origins/origin_finder.h"

namespace gemmrepro {

struct ThreadState;

Writes WritesOf(const Call& call);

class DriverObserver {
 public:
  explicit DriverObserver(Reporter& reporter);

  // The first has a shorter way for the commonest call, a launch that is not waited for.
  CUresult Intercept(const Driver& cuda, const DriverCall& call);
  CUresult InterceptAny(const Driver& cuda, const DriverCall& call);

  // `product` is given for a GEMM.
  Origin OriginOfCall(const Invocation& invocation, std::optional<uint64_t> product,
                      ThreadState& thread);
  // After it has returned with success. `captured` is the call, where it went into a graph.
  void NoteGemm(const GemmScope& scope, Writes writes, const Event* captured);
  // A piece of what the driver is printing on stderr.
  void NoteDriverOutput(std::string_view text);
  Hazards& hazards() { return hazards_; }

 private:
  // What was learned before the call, for use after it.
  struct Prelude {
    Order horizon = 0;
    uint64_t freed_bytes = 0;
    std::optional<Launched> launched;
    std::shared_ptr<Graph> graph;
    std::unique_ptr<Event> stale_gemm;  // Not in place, since the stack may be small.
  };

  Origin OriginOf(const OriginQuery& query, ThreadState& thread);
  Origin OriginOf(const DriverCall& call);
  NameBook::Kernel NameOf(const Driver& cuda, uint64_t function, NameKind kind,
                          ThreadState& thread);
  NameBook::Kernel LookUpName(const Driver& cuda, uint64_t function, NameKind kind);
  Launched NoteKernel(const Driver& cuda, const DriverCall& call);
  void WaitFor(const Driver& cuda, const DriverCall& call, const Launched& launched);
  void NoteGraphLaunch(const Driver& cuda, const DriverCall& call, Prelude& prelude);
  void Before(const Driver& cuda, const DriverCall& call, Prelude& prelude);
  void After(const Driver& cuda, const DriverCall& call, Prelude& prelude);
  void NoteFault(const Driver& cuda, const DriverCall& call, CUresult error);

  Reporter& reporter_;
  Timeline& timeline_;
  OriginBoard origins_;
  Hazards hazards_;
  const bool launches_block_;  // CUDA_LAUNCH_BLOCKING
  const bool waits_for_each_launch_;
  LaunchWaiter waiter_;
  std::mutex mutex_;  // For what follows.
  std::string driver_output_;
};

}  // namespace gemmrepro
