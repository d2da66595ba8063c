// The engine's life: its creation, options and threads, a fork, and the end of the process.
#include <pthread.h>

#include <cstdlib>

#include "capture/engine/engine.h"
#include "capture/engine/host_manners.h"
#include "capture/engine/thread_state.h"
#include "core/base/clock.h"

namespace gemmrepro {
namespace {

std::atomic<bool> engine_failed = false;
// Not a std::mutex, because a forked child must be able to start it afresh.
pthread_mutex_t creation_mutex = PTHREAD_MUTEX_INITIALIZER;

// The child has neither the journal's mapping nor the other threads. It starts its own engine.
void AfterForkInChild() {
  the_engine = nullptr;
  creation_mutex = PTHREAD_MUTEX_INITIALIZER;
}

class CreationLock {
 public:
  CreationLock() {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, AfterForkInChild); });
    pthread_mutex_lock(&creation_mutex);
  }
  CreationLock(const CreationLock&) = delete;
  CreationLock& operator=(const CreationLock&) = delete;
  ~CreationLock() { pthread_mutex_unlock(&creation_mutex); }
};

}  // namespace

ThreadState& StartThreadState() {
  const Engine* engine = Engine::IfStarted();
  if (this_thread != nullptr) {
    this_thread->seen = {};
    this_thread->engine = engine;
    return *this_thread;
  }
  // Not a static's initialiser, whose lock a fork could leave locked.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static pthread_key_t key = 0;
  pthread_once(&once, [] {
    pthread_key_create(&key, [](void* /*state*/) { delete std::exchange(this_thread, nullptr); });
  });
  this_thread = new ThreadState;
  this_thread->engine = engine;
  pthread_setspecific(key, this_thread);
  return *this_thread;
}

const Options& ReadFirstOptions() {
  auto fresh = std::make_unique<const Options>(
      OptionsFromEnvironment([](const std::string& problem) { Say(problem + "; it is ignored"); }));
  const Options* none = nullptr;
  if (the_options.compare_exchange_strong(none, fresh.get())) return *fresh.release();
  return *none;
}

Engine::Engine(const Options& options)
    : reporter_(options),
      observer_(reporter_),
      helper_([this] { HelpOnce(); }),
      selected_(reporter_, helper_),
      watchers_(reporter_.journal().counters()),
      traced_(reporter_, helper_, watchers_.resources) {
  FinishAtExit();
}

Engine* Engine::StartForCublas() noexcept {
  Engine* engine = Start();
  if (engine == nullptr) return nullptr;
  engine->reporter_.journal().status().called_cublas = 1;
  engine->has_seen_cublas_ = true;
  return engine;
}

Engine* Engine::Start() noexcept {
  if (Engine* engine = IfStarted(); engine != nullptr || engine_failed) return engine;
  const Shield shield;
  const CreationLock lock;
  if (IfStarted() != nullptr) return IfStarted();
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): Guarded handles it.
  engine_failed = !Guarded([] { the_engine = new Engine(CurrentOptions()); });
  return IfStarted();
}

void Engine::Configure(std::string_view name, std::string_view value) {
  // Replaced options stay alive, since a call on another thread may be using them.
  static std::vector<std::unique_ptr<Options>>* history = nullptr;
  const CreationLock lock;
  if (history == nullptr) history = new std::vector<std::unique_ptr<Options>>;
  auto options = std::make_unique<Options>(CurrentOptions());
  SetOption(*options, name, value);
  if (Engine* engine = IfStarted(); name == "out" && engine != nullptr) {
    if (engine->has_seen_cublas()) throw Error("\"out\" must be set before the first cuBLAS call");
    // It has seen only launches. The next call starts an engine in the new folder.
    if (options->out != CurrentOptions().out) {
      the_engine = nullptr;
      engine->Finish(0);
    }
  }
  if (options->no_timeline) NoteGap();
  history->emplace_back(const_cast<Options*>(the_options.exchange(options.release())));
}

std::vector<std::string>& Engine::Labels() { return ThisThread().labels; }

void Engine::LabelsChanged() {
  ThreadState& thread = ThisThread();
  const std::string joined = Join(thread.labels, "/");
  const size_t room = thread.label.letters.size() - 1;
  thread.label.Set(
      std::string_view(joined).substr(joined.size() > room ? joined.size() - room : 0));
  thread.label_edition = std::hash<std::string_view>()(thread.label.view());
}

bool Engine::AwaitGpus() {
  std::unique_lock lock(mutex_);
  const std::map<int, CUcontext> contexts = contexts_;
  lock.unlock();
  bool all_finished = true;
  for (const auto& [device, context] : contexts) {
    const CUresult result = AwaitContext(*driver_.load(), device, context);
    all_finished &= result != CUDA_ERROR_NOT_READY;
    if (IsSticky(result) && reporter_.IsFirstToSeeFault(device))
      reporter_.ReportFault(device, result, CurrentOptions());
  }
  // Of a GPU on which the program has only launched kernels.
  if (reporter_.timeline().has_fault()) {
    const TimelineLog::Fault fault = reporter_.timeline().Snapshot()->fault;
    if (!contexts.contains(fault.device) && (fault.device >= 0 || contexts.empty()) &&
        reporter_.IsFirstToSeeFault(fault.device))
      reporter_.ReportFault(fault.device, fault.error, CurrentOptions());
  }
  return all_finished;
}

// One round of the helper thread.
void Engine::HelpOnce() {
  std::atomic<GpuWork>& gpu_work = reporter_.journal().status().gpu_work;
  reporter_.journal().status().heartbeat_ms = CoarseMilliseconds();
  if (finished_) return;
  Guarded([&] {
    if (gpu_work == GpuWork::kAsked) {
      gpu_work = GpuWork::kLooking;
      gpu_work = AwaitGpus() ? GpuWork::kDone : GpuWork::kUnfinished;
    }
    selected_.WriteWhatIsDue(CurrentOptions());
    traced_.WriteWhatIsDue();
    // The next call does this better, since it can test again. But the program may make none.
    constexpr int64_t kPatienceMs = 2000;
    if (!watchers_.pending.empty())
      ReportChecks(watchers_.pending.TakeFinished(true, CoarseMilliseconds() - kPatienceMs),
                   CurrentOptions(), {});
  });
}

int64_t Engine::Check() {
  if (AwaitGpus()) reporter_.journal().status().gpu_work = GpuWork::kDone;
  CollectFindings(CurrentOptions(), {}, true);
  observer_.hazards().ReportStaleGemms(true);
  selected_.Flush(CurrentOptions());
  traced_.Flush(finished_);
  return reporter_.journal().calls();
}

// Unlike atexit, on_exit tells the status.
void Engine::FinishAtExit() {
  on_exit(
      [](int status, void* /*unused*/) {
        if (Engine* engine = IfStarted()) engine->Finish(status);
      },
      nullptr);
}

void Engine::Finish(int exit_code) {
  if (finished_.exchange(true)) return;
  const InLibrary in_library;
  Guarded([&] { Check(); });
  Guarded([&] { reporter_.Close(exit_code, CurrentOptions()); });
}

}  // namespace gemmrepro
