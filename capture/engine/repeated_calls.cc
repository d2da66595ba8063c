// The short path, for a call that is exactly like one which this thread has just made with success.
#include <algorithm>

#include "capture/engine/engine.h"
#include "capture/engine/host_manners.h"
#include "capture/engine/thread_state.h"
#include "capture/probes/driver_news.h"
#include "core/base/clock.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {
namespace {

// Each call takes the long path about once a second, in case a free went unseen. Else the era ends
// with any free.
uint32_t EraAt(int64_t milliseconds) {
  constexpr uint32_t kLargeOdd = 0x9E3779B1;
  return driver_news.memory_epoch.load(std::memory_order_acquire) * kLargeOdd +
         static_cast<uint32_t>(milliseconds / 1024);
}

// The options that change what is done for a call.
uint64_t ChecksIn(const Options& options) {
  return (options.all ? 1 : 0) | (options.nan ? 2 : 0) | (options.verify ? 4 : 0) |
         (options.guard ? 8 : 0) | (options.trace ? 16 : 0) |
         reinterpret_cast<uint64_t>(options.rules.get()) << 5;
}

const CallScan* ScanIn(const CallPlans* plans) {
  return plans != nullptr ? plans->scan.get() : nullptr;
}

}  // namespace

// Of all that the call's record would hold, but for what the driver says of its pointers.
Engine::Likeness Engine::LikenessOf(const Invocation& invocation, const Options& options,
                                    ThreadState& thread) {
  const bool is_gemm = IsGemm(invocation.entry);
  const Driver* cuda = driver_.load(std::memory_order_acquire);
  const bool may_be_short =
      !is_gemm || (driver_news.sees_frees.load(std::memory_order_relaxed) && !options.sync &&
                   !options.operands && options.match.empty());
  Fingerprint print;
  void* stream = nullptr;
  if (!may_be_short || cuda == nullptr ||
      !thread.describer.AddTo(print, invocation.cublas, invocation.entry, invocation.arguments,
                              stream))
    return {};
  const int64_t now = CoarseMilliseconds();
  print.Add(handles_.edition(), ChecksIn(options));
  if (!is_gemm) return {.fingerprint = print.value(), .now = now};
  // Another context may get this one's address, but only in a later era.
  CUcontext context = ContextIfOrdinary(*cuda, static_cast<CUstream>(stream));
  if (context == nullptr) return {};
  print.Add(reinterpret_cast<uint64_t>(context), invocation.caller);
  print.Add(thread.label_edition);
  if (!IsLt(invocation.entry)) handles_.AddTo(print, invocation.arguments.As<Handle>(Arg::kHandle));
  return {print.value(), EraAt(now), now};
}

void Engine::Remember(const Invocation& invocation, const Likeness& likeness, uint64_t record,
                      const Options& options, const Watch* watch, const Standing& standing,
                      std::shared_ptr<const TracePlan> trace, ThreadState& thread) {
  const Call& call = thread.event.call;
  if (likeness.fingerprint == 0 || !thread.describer.last_is_self_contained() ||
      thread.event.observed.handle_misuse != field::Misuse::MISUSE_NONE)
    return;
  if (!IsGemm(call.entry)) {
    if (thread.event.observed.algorithms_found > 0)
      thread.seen.known->AddQuery(likeness.fingerprint);
    return;
  }
  // The program may yet allocate what is missing, and that ends no era.
  if (FirstOutOfBounds(call) || (options.trace && !trace)) return;
  if (!standing.is_ordinary() || (options.nan && (watch == nullptr || !watch->allows_repeats())))
    return;
  // A check has read these from the GPU, where they may be others by the next call.
  const bool holds_gpu_values = (call[Setting::pointer_mode] == pointer_mode::kDevice &&
                                 (call.alpha.size | call.beta.size) != 0) ||
                                !std::ranges::all_of(call.elements, &std::vector<Pointer>::empty);
  if (holds_gpu_values) return;
  KnownGemm gemm{.fingerprint = likeness.fingerprint,
                 .record = record,
                 .selected_signature = options.all ? SelectedCalls::SignatureOf(thread.event) : 0,
                 .product = ProductKey(call.m(), call.n(), call.k()),
                 .writes = WritesOf(call),
                 .era = likeness.era,
                 .alpha_bytes = call.alpha.size,
                 .beta_bytes = call.beta.size,
                 .is_covered_by_test = standing.is_covered};
  gemm.scalars = gemm.ScalarsIn(invocation.arguments);
  thread.seen.known->AddGemm(gemm, {watch != nullptr ? watch->scan() : nullptr, std::move(trace)});
}

bool Engine::ChecksAllowRepeat(const Options& options, const CallScan* scan, int64_t now) {
  if (options.verify && watchers_.budget.IsDue(options.verify_budget, now)) return false;
  if (scan == nullptr || !watchers_.input_budget.IsDue(options.verify_budget, now)) return true;
  bool has_company = false;
  Guarded(
      [&] { has_company = reporter_.timeline().HasCompany(scan->queue.cuda, scan->queue.stream); });
  return !has_company;
}

int Engine::RepeatQuery(const Invocation& invocation, const Likeness& likeness,
                        ThreadState& thread) {
  Journal& journal = reporter_.journal();
  journal.repeats().Enter(
      {invocation.entry, thread.seen.number, journal.calls() + 1, likeness.now});
  const int status = invocation.Forward();
  journal.repeats().Leave(thread.seen.number);
  if (status != status::kSuccess || *invocation.arguments.As<const int*>(Arg::kReturned) == 0)
    RecordAfterwards(invocation, status, nullptr);
  return status;
}

int Engine::RepeatTraced(const Invocation& invocation, const CallPlans& plans, GemmScope& scope) {
  TracedCalls::Call traced(traced_, scope, plans.trace);
  const int status = scope.Forward(invocation);
  traced.Finish(status, plans.trace->event.call.algorithm);
  return status;
}

int Engine::RepeatGemm(const Invocation& invocation, const Likeness& likeness,
                       const KnownGemm& known, const CallPlans* plans, ThreadState& thread) {
  const CallScan* scan = ScanIn(plans);
  Journal& journal = reporter_.journal();
  GemmScope scope;
  scope.sequence = journal.NextSequence();
  NanWatch::Ticket ticket;
  Guarded([&] {
    scope.origin = observer_.OriginOfCall(invocation, known.product, thread);
    if (scan != nullptr) ticket = scan->BeforeCall(watchers_.nan, scope.sequence, scope.origin);
  });
  journal.repeats().Add({scope.sequence, known.record, scope.origin});
  journal.repeats().Enter({invocation.entry, thread.seen.number, scope.sequence, likeness.now});
  const int status = plans != nullptr && plans->trace ? RepeatTraced(invocation, *plans, scope)
                                                      : scope.Forward(invocation);
  journal.repeats().Leave(thread.seen.number);
  if (status != status::kSuccess) {
    RecordAfterwards(invocation, status, &scope);
    return status;
  }
  Guarded([&] {
    if (known.selected_signature != 0) selected_.CountRepeat(known.selected_signature);
    observer_.NoteGemm(scope, known.writes, nullptr);
    if (known.is_covered_by_test) watchers_.counters.Add(Counter::kCoveredByTest);
    if (ticket.flags != nullptr) {
      scan->AfterCall(ticket);
      watchers_.counters.Add(Counter::kScanned);
    }
    if (has_findings_to_collect()) CollectFindings(CurrentOptions(), {}, false);
  });
  return status;
}

[[gnu::hot, gnu::flatten]] int Engine::RecordOrRepeat(const Invocation& invocation) {
  ThreadState* thread = nullptr;
  Likeness likeness;
  const KnownGemm* known = nullptr;
  const bool is_gemm = IsGemm(invocation.entry);
  Guarded([&] {
    thread = &ThisThread();
    if (!thread->seen.known) [[unlikely]]
      thread->seen.known = std::make_unique<KnownCalls>();
    likeness = LikenessOf(invocation, CurrentOptions(), *thread);
    if (likeness.fingerprint != 0 && is_gemm)
      known = thread->seen.known->FindGemm(likeness.fingerprint, likeness.era);
  });
  if (likeness.fingerprint != 0 && !is_gemm && thread->seen.known->HasQuery(likeness.fingerprint))
    return RepeatQuery(invocation, likeness, *thread);
  if (known != nullptr && reporter_.journal().IsRecent(known->record) &&
      known->scalars == known->ScalarsIn(invocation.arguments)) {
    const CallPlans* plans = thread->seen.known->PlansOf(*known);
    if (ChecksAllowRepeat(CurrentOptions(), ScanIn(plans), likeness.now))
      return RepeatGemm(invocation, likeness, *known, plans, *thread);
  }
  return Record(invocation, likeness);
}

}  // namespace gemmrepro
