#include "capture/engine/traced_calls.h"

#include "capture/engine/host_manners.h"
#include "capture/probes/context.h"

namespace gemmrepro {
namespace {

// The program will hear of a fault by itself, so that is no trouble of the library's.
template <class Work>
void QueueUnlessFaulted(const Work& work) noexcept {
  Guarded([&] {
    try {
      work();
    } catch (const CudaError& error) {
      if (!IsSticky(error.code())) throw;
    }
  });
}

}  // namespace

TracedCalls::Call::Call(TracedCalls& owner, GemmScope& scope,
                        std::shared_ptr<const TracePlan> plan_of_call) noexcept
    : plan(std::move(plan_of_call)), owner_(owner), scope_(scope) {
  scope.kernels = &kernels_;
  if (plan && !plan->regions.before_call.empty())
    QueueUnlessFaulted([&] { Tracer::BeforeCall(*plan); });
}

void TracedCalls::Call::ListenForAlgorithm(const Cublas& cublas) noexcept {
  log_lock_ = LogListener::TryToTakeLog();
  if (log_lock_.owns_lock())
    Guarded([&] { log_ = std::make_unique<LogListener>(cublas, LogListener::kAmongThreads); });
}

void TracedCalls::Call::Finish(int status, const Algorithm& known) noexcept {
  scope_.kernels = nullptr;
  const Algorithm ran = log_ ? log_->last_launch().algorithm : known;
  log_.reset();
  log_lock_ = {};
  Tracer* tracer = owner_.tracer_;
  if (tracer == nullptr) return;
  QueueUnlessFaulted([&] {
    if (status != status::kSuccess) {
      if (plan) Tracer::AfterFailedCall(*plan);
    } else if (plan) {
      tracer->AfterCall(*plan, scope_.sequence, scope_.origin, kernels_, ran);
    } else {
      tracer->NoteUntracedCall();
    }
    if (tracer->is_worth_writing()) owner_.helper_.Wake();
  });
}

Tracer* TracedCalls::Begin(const Options& options) {
  if (Tracer* tracer = tracer_) return tracer;
  const std::lock_guard lock(writing_mutex_);
  if (tracer_ != nullptr) return tracer_;
  Backlog* backlog = reporter_.BacklogIfRoom();
  if (backlog == nullptr) throw Error("the disk has no room for a trace");
  helper_.Start();
  // It lasts as long as the engine, which is never destroyed.
  return tracer_ =
             new Tracer(reporter_.journal(), backlog->trace, reporter_.run().identity(), options);
}

std::shared_ptr<const TracePlan> TracedCalls::Plan(const Driver& cuda, const Event& event,
                                                   const Options& options,
                                                   bool is_before_call) noexcept {
  std::shared_ptr<const TracePlan> plan;
  QueueUnlessFaulted([&] {
    Tracer* tracer = Begin(options);
    if (event.observed.device < 0 || StickyErrorOf(event) != 0) return;
    const RelaxedCapture relaxed(cuda);
    if (const CheckContext* context = resources_.Current(cuda))
      plan = tracer->Plan(*context, event, is_before_call);
  });
  return plan;
}

void TracedCalls::Collect() noexcept {
  Guarded([&] {
    Tracer& tracer = *tracer_.load();
    tracer.Collect();
    if (tracer.is_worth_writing()) helper_.Wake();
  });
}

void TracedCalls::WriteWhatIsDue() {
  if (!has_begun()) return;
  Tracer& tracer = *tracer_.load();
  tracer.Collect();
  const std::lock_guard lock(writing_mutex_);
  if (cannot_write_ || tracer.bytes_waiting() == 0 ||
      reporter_.journal().status().ending != Ending::kNone)
    return;
  std::string trouble;
  RunWithOwnDescriptors([&] {
    try {
      tracer.WriteInto(reporter_.run().out());
    } catch (const std::exception& error) {
      trouble = error.what();
    }
  });
  cannot_write_ = !trouble.empty();
  if (cannot_write_) SayTrouble(trouble);
}

void TracedCalls::Flush(bool is_last) {
  if (!has_begun()) return;
  const Shield shield;
  Tracer& tracer = *tracer_.load();
  if (is_last) tracer.End();
  const std::lock_guard lock(writing_mutex_);
  if (!cannot_write_) tracer.WriteInto(reporter_.run().out());
}

}  // namespace gemmrepro
