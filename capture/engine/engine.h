// What every hook does: describe the call, journal it, make it once, and look for a trigger.
#pragma once

#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "capture/checks/watch.h"
#include "capture/engine/driver_observer.h"
#include "capture/engine/handle_book.h"
#include "capture/engine/helper_thread.h"
#include "capture/engine/reporter.h"
#include "capture/engine/selected_calls.h"
#include "capture/engine/traced_calls.h"
#include "capture/probes/context.h"
#include "core/call/arguments.h"

namespace gemmrepro {

class Engine;
struct CallPlans;
struct KnownGemm;
struct ThreadState;

inline std::atomic<Engine*> the_engine = nullptr;

// One for each process that calls cuBLAS or launches a kernel. It is never destroyed: calls arrive
// until the very end.
class Engine {
 public:
  // For a hook of cuBLAS. Creates it on first use. Null if that failed.
  static Engine* Get() noexcept {
    Engine* engine = IfStarted();
    return engine != nullptr && engine->has_seen_cublas() ? engine : StartForCublas();
  }
  static Engine* IfStarted() noexcept { return the_engine.load(std::memory_order_acquire); }
  // Throws Error for a bad option.
  static void Configure(std::string_view name, std::string_view value);
  // The labels of this thread.
  static std::vector<std::string>& Labels();
  static void LabelsChanged();

  // From here on the library leaves cuBLASLt's log alone.
  static void NoteProgramUsesLog() {
    program_uses_log = true;
    LogListener::Withdraw();
  }

  static CUresult InterceptDriver(const DriverCall& call);
  // The program has got a function of the driver that could not be hooked.
  static void NoteMissedDriverCalls();
  void NoteDriverOutput(std::string_view text) { observer_.NoteDriverOutput(text); }

  bool has_seen_cublas() const { return has_seen_cublas_.load(std::memory_order_relaxed); }
  int Intercept(const Invocation& invocation);
  // Of an Entry::other that has returned already.
  void RecordOtherFailure(const Invocation& invocation, std::string_view function, int status);
  void CountUncaptured(Entry entry) { reporter_.journal().CountUncaptured(entry); }
  std::optional<std::string> SaveLast(int calls);
  // Asks every context for its state, and writes all that is due. Returns the number of GEMMs.
  int64_t Check();
  // Does that and closes the journal, as the process ends.
  void Finish(int exit_code);
  // Only notes how the process ends. Unlike Finish(), it is safe in a signal handler.
  void Abandon(Ending ending, int exit_code) const { reporter_.Abandon(ending, exit_code); }
  int pid() const { return pid_; }

 private:
  explicit Engine(const Options& options);

  // process_state.cc
  [[gnu::cold, gnu::noinline]] static Engine* Start() noexcept;
  [[gnu::cold]] static Engine* StartForCublas() noexcept;
  // Reports any fault, and returns whether all the GPUs have finished their work.
  bool AwaitGpus();
  void HelpOnce();
  static void FinishAtExit();

  // driver_calls.cc
  static void NoteGap();
  [[gnu::cold, gnu::noinline]] void NoteMachineOfLaunches();
  CUresult ObserveDriver(const DriverCall& call);

  // repeated_calls.cc
  // What a call is recognised by. The fingerprint is 0 for one that must take the long path.
  struct Likeness {
    uint64_t fingerprint = 0;
    uint32_t era = 0;
    int64_t now = 0;
  };
  int RecordOrRepeat(const Invocation& invocation);
  Likeness LikenessOf(const Invocation& invocation, const Options& options, ThreadState& thread);
  static void Remember(const Invocation& invocation, const Likeness& likeness, uint64_t record,
                       const Options& options, const Watch* watch, const Standing& standing,
                       std::shared_ptr<const TracePlan> trace, ThreadState& thread);
  // Whether the checks that are on can do without the long path.
  bool ChecksAllowRepeat(const Options& options, const CallScan* scan, int64_t now);
  int RepeatQuery(const Invocation& invocation, const Likeness& likeness, ThreadState& thread);
  int RepeatGemm(const Invocation& invocation, const Likeness& likeness, const KnownGemm& known,
                 const CallPlans* plans, ThreadState& thread);
  [[gnu::noinline]] int RepeatTraced(const Invocation& invocation, const CallPlans& plans,
                                     GemmScope& scope);

  // engine.cc
  const Driver* LoadedDriver(bool look);
  void NoteDeviceInUse();
  void Track(const Invocation& invocation, int status);
  int Record(const Invocation& invocation, const Likeness& likeness);
  // `begun` is given for a GEMM that has its number and its origin already.
  ContextState Observe(const Invocation& invocation, ThreadState& thread,
                       const GemmScope* begun = nullptr);
  void DescribeHandle(const Invocation& invocation, const ContextState& context,
                      ThreadState& thread);
  void NoteIfNewSite(ThreadState& thread, const ContextState& context);
  void Conclude(const Invocation& invocation, ThreadState& thread, const ContextState& before);

  // triggers.cc
  // Whether it has a mistake that cuBLAS lets pass, and that spoils the result.
  static bool ShowsMistake(const Event& event);
  // Of a call that has failed, and that was not described beforehand.
  void RecordAfterwards(const Invocation& invocation, int status, const GemmScope* begun,
                        std::string_view function = "");
  void AddWorkspaceRival(Incident& incident) const;
  // Only under `record` has the library been there to see all that the program did with the log.
  bool MayUseLog() const {
    return reporter_.is_under_record() && !program_uses_log && !LogIsAskedFor();
  }
  void ExplainFailure(const Invocation& invocation, Incident& incident) const;
  void FireTriggers(const Invocation& invocation, const Event& event, const Options& options,
                    bool chosen, const Watch* watch, std::unique_ptr<Incident> wrong);

  // checked_calls.cc
  // Tests the call, unless one like it has been.
  Admission Admit(const Invocation& invocation, const Options& options, ContextState context,
                  GemmScope& scope, Event& event);
  void ReportFaultOfReplacement(const Admission& admission, const Options& options, Event& event);
  // `scope` is that of the hook in which the work is done.
  void UseBench(CheckContext& context, const Cublas& cublas, const Options& options,
                GemmScope& scope, const std::function<void(TestBench&)>& work);
  std::unique_ptr<Watch> StartWatch(const Invocation& invocation, const Options& options,
                                    const Admission& admission, Event& event);
  // The program's call, or what the guard runs in its place.
  int MakeCall(const Invocation& invocation, const Standing& standing, GemmScope& scope,
               const Event& event);
  // The same under --trace. It gives the plan that serves the call's repeats, or null.
  [[gnu::noinline]] int MakeTracedCall(const Invocation& invocation, const Standing& standing,
                                       GemmScope& scope, ThreadState& thread,
                                       std::shared_ptr<const TracePlan>& plan);
  // Returns an incident, with no call in it yet, for a call that is wrong.
  std::unique_ptr<Incident> FinishChecks(const Invocation& invocation, const Options& options,
                                         const Admission& admission, Watch* watch, GemmScope& scope,
                                         const Event& event);
  // Before a graph is launched or a context ends.
  [[gnu::noinline]] void PrepareChecksFor(const DriverCall& call);
  // Frees the GPU memory of the checks. Returns whether there was any.
  [[gnu::cold, gnu::noinline]] bool GiveWay();

  // late_findings.cc
  // The call whose hook is collecting, for a finding about that very call.
  struct CurrentCall {
    const Event* event = nullptr;
    const Watch* watch = nullptr;
  };
  bool has_findings_to_collect() const {
    return !watchers_.pending.empty() || watchers_.nan.has_news();
  }
  [[gnu::noinline]] void CollectFindings(const Options& options, CurrentCall current,
                                         bool all_have_run);
  void ReportChecks(std::list<PendingCheck> checks, const Options& options, CurrentCall current);
  void ReportLate(Incident incident, const Options& options, CurrentCall current);

  // What each hook reads lies together.
  std::atomic<const Driver*> driver_ = nullptr;
  std::atomic<bool> has_seen_cublas_ = false;
  std::atomic<bool> has_noted_machine_ = false;
  std::atomic<bool> finished_ = false;
  const int pid_ = getpid();
  Reporter reporter_;
  DriverObserver observer_;
  HelperThread helper_;
  SelectedCalls selected_;
  Watchers watchers_;
  TracedCalls traced_;
  HandleBook handles_;
  static inline std::atomic<bool> program_uses_log = false;
  std::atomic<int> threads_ = 0;
  std::atomic<int> avoidances_said_ = 0;
  std::atomic<bool> saw_device_ = false;
  std::mutex mutex_;
  std::map<int, CUcontext> contexts_;
  std::set<uint64_t> raced_calls_;  // Those whose input has changed under them, by signature.
};

}  // namespace gemmrepro
