#include "capture/checks/tracer.h"

namespace gemmrepro {
namespace {

// If this much waits, the disk takes nothing.
constexpr size_t kMostWaitingBytes = 64 * kMiB;
constexpr size_t kMostStreamsRemembered = 100'000;
// In place of a post's step, which a graph does not know.
constexpr uint32_t kInGraph = UINT32_MAX;

}  // namespace

Tracer::Tracer(const Journal& journal, TraceSpool& spool, const RunIdentity& run,
               const Options& options)
    : counters_(journal.counters()),
      spool_(spool),
      most_bytes_(options.max_bytes),
      book_(journal, spool, run, !options.match.empty()) {}

std::shared_ptr<const TracePlan> Tracer::Plan(const CheckContext& context, const Event& event,
                                              bool is_before_call) {
  const bool is_captured = event.call.in_graph_capture;
  if (is_captured && !context.kernels) return nullptr;
  FingerprintPlan regions = PlanFingerprints(event.call, is_before_call);
  const uint64_t key = TraceBook::KeyOf(event, regions);
  const std::lock_guard lock(mutex_);
  if (has_stopped_) return nullptr;
  if (!fingerprinters_.contains(&context))
    fingerprinters_.emplace(&context, std::make_unique<Fingerprinter>(context));
  Fingerprinter& fingerprinter = *fingerprinters_[&context];
  if (streams_.size() >= kMostStreamsRemembered) streams_.clear();
  uint32_t& stream = streams_[{event.observed.thread, event.observed.stream}];
  if (stream == 0) stream = ++last_stream_;
  return std::make_shared<TracePlan>(
      TracePlan{{context.cuda, reinterpret_cast<CUstream>(event.observed.stream)},
                fingerprinter,
                event,
                std::move(regions),
                is_captured ? fingerprinter.PlaceInGraph() : fingerprinter.PlaceForStream(stream),
                key,
                !book_.Knows(key)});
}

void Tracer::BeforeCall(const TracePlan& plan) {
  plan.fingerprinter.Take(plan.queue, plan.regions.before_call, plan.sums, nullptr);
}

void Tracer::AfterCall(const TracePlan& plan, int64_t sequence, const Origin& origin,
                       const KernelsOfCall& kernels, const Algorithm& ran) {
  const bool is_captured = plan.event.call.in_graph_capture;
  std::unique_lock lock(mutex_);
  if (has_stopped_) return;
  const TracedGemm gemm{
      .sequence = sequence,
      .call = book_.NumberOfCall(plan.key, plan.event, plan.regions, kernels, ran),
      .place = book_.NumberOfPlace(origin, plan.event.observed),
      .steps_begun = is_captured ? kInGraph : origin.steps_begun};
  awaited_ += is_captured ? 0 : 1;
  CollectLocked();
  lock.unlock();
  plan.fingerprinter.Take(plan.queue, plan.regions.after_call, plan.sums, &gemm);
  counters_.Add(Counter::kTraced);
}

// A post with no call clears the sums, and is dropped.
void Tracer::AfterFailedCall(const TracePlan& plan) {
  const TracedGemm none;
  if (!plan.regions.before_call.empty()) plan.fingerprinter.Take(plan.queue, {}, plan.sums, &none);
}

void Tracer::NoteUntracedCall() {
  const std::lock_guard lock(mutex_);
  if (has_stopped_) return;
  book_.encoder().AddGap(1);
  CollectLocked();
}

void Tracer::Stop() {
  if (!std::exchange(has_stopped_, true)) counters_.Add(Counter::kTracesStopped);
}

void Tracer::CollectLocked() {
  TraceEncoder& encoder = book_.encoder();
  if (static_cast<int64_t>(encoder.size()) > most_bytes_ ||
      encoder.waiting().size() > kMostWaitingBytes)
    Stop();
  for (const auto& [context, fingerprinter] : fingerprinters_) {
    if (has_stopped_) break;
    const int64_t lost = fingerprinter->Collect([&](TracedGemm gemm) {
      if (gemm.call == 0) return;
      if (gemm.steps_begun == kInGraph)
        gemm.steps_begun = 0;
      else
        --awaited_;
      encoder.AddGemm(gemm);
    });
    if (lost > 0) encoder.AddGap(lost);
  }
  if (!encoder.waiting().empty()) book_.FillSpool();
}

void Tracer::Collect() {
  const std::lock_guard lock(mutex_);
  CollectLocked();
}

int64_t Tracer::bytes_waiting() {
  const std::lock_guard lock(mutex_);
  return spool_.bytes_used() + std::ssize(book_.encoder().waiting());
}

void Tracer::WriteInto(const std::string& folder) {
  try {
    for (Collect(); spool_.bytes_used() > 0;) {
      spool_.WriteInto(folder);
      const std::lock_guard lock(mutex_);
      if (book_.encoder().waiting().empty()) return;
      book_.FillSpool();
    }
  } catch (const Error&) {
    const std::lock_guard lock(mutex_);
    Stop();
    throw;
  }
}

void Tracer::End() {
  const std::lock_guard lock(mutex_);
  CollectLocked();
  if (std::exchange(has_stopped_, true)) return;
  if (awaited_ > 0) book_.encoder().AddGap(awaited_);
  book_.encoder().Add(TraceEntry::kEnd, "");
  book_.FillSpool();
}

}  // namespace gemmrepro
