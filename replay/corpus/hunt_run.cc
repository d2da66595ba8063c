#include "replay/corpus/hunt_run.h"

#include <algorithm>
#include <future>
#include <numeric>
#include <ranges>
#include <thread>

#include "core/base/error.h"
#include "replay/corpus/standing.h"
#include "replay/report/search_words.h"
#include "replay/search/hunt/hunter.h"
#include "replay/search/hunt/random_calls.h"
#include "replay/search/hunt/sweep.h"
#include "replay/search/minimized_bundle.h"

namespace gemmrepro {
namespace {

constexpr double kSecondsBetweenSaves = 2;

int CoresForEach(size_t gpus) {
  return static_cast<int>(std::max<size_t>(std::thread::hardware_concurrency() / gpus, 1));
}

class HuntRun {
 public:
  HuntRun(const HuntFolder& folder, const HuntOptions& options, pb::HuntState& state)
      : folder_(folder), options_(options), state_(state), devices_(options.devices) {}

  // False if there is no GPU.
  bool FindMachine() {
    const pb::Hello& hello =
        first_field_.emplace(PoolOn(devices_.empty() ? 0 : devices_[0])).Hello();
    if (!hello.no_gpu().empty()) {
      state_.add_obstacles(hello.no_gpu());
      return false;
    }
    const Platform platform = PlatformOf(hello);
    const std::string name = PlatformText(platform);
    if (state_.machines().empty()) state_.add_machines(name);
    if (state_.machines(0) != name)
      throw Error("{}: that hunt began on {}, and this is {}", folder_.path(), state_.machines(0),
                  name);
    state_.set_capability(platform.capability);
    state_.set_cublas_version(platform.cublas_version);
    if (devices_.empty()) {
      devices_.resize(hello.device_count());
      std::iota(devices_.begin(), devices_.end(), 0);
    }
    LeaveOutOtherModels(name);
    return true;
  }

  void Search() {
    start_ = Now() - state_.seconds();
    HuntBook book(state_, std::bind_front(&HuntFolder::Add, &folder_),
                  [this](const pb::HuntState& now) { NoteProgress(now); });
    // A worker dies with the thread that started it, so each pool stays with one.
    const int64_t first_batch = book.TakeBatch();
    std::vector<std::future<std::string>> others;
    for (const int device : devices_ | std::views::drop(1)) {
      others.push_back(std::async(std::launch::async, [&, device, batch = book.TakeBatch()] {
        Pool field(PoolOn(device));
        return HuntOn(device, field, batch, book);
      }));
    }
    std::vector<std::string> obstacles = {HuntOn(devices_[0], *first_field_, first_batch, book)};
    first_field_.reset();
    for (std::future<std::string>& other : others) obstacles.push_back(other.get());
    state_ = book.state();
    state_.set_seconds(Now() - start_);
    for (size_t i = 0; i < devices_.size(); ++i) {
      const bool owes_runs = !IsSweep(state_) && devices_.size() > 1 && obstacles[i].empty();
      if (owes_runs && !state_.tally().devices().contains(devices_[i]))
        obstacles[i] = "checked nothing";
      if (!obstacles[i].empty())
        state_.add_obstacles(Format("GPU {} {}", devices_[i], obstacles[i]));
    }
    folder_.WriteState(state_);
  }

  void StudyKinds() {
    for (pb::Kind& kind : *state_.mutable_kinds()) {
      if (kind.is_studied() || options_.seconds_to_study <= 0 || state_.was_ended_by_hang())
        continue;
      const bool is_here = std::ranges::count(devices_, kind.device()) > 0;
      Pool pool(PoolOn(is_here ? kind.device() : devices_[0]));
      if (pool.Interrupted()) return;
      options_.on_study(kind);
      Study(pool, kind);
      if (pool.TrialThatHung()) {
        state_.set_was_ended_by_hang(true);
        state_.add_obstacles(Format("a variation of {} hung", kind.name()));
      }
      folder_.WriteState(state_);
    }
  }

 private:
  PoolOptions PoolOn(int device) const {
    PoolOptions options = options_.pool;
    options.device = device;
    options.spares = std::clamp(CoresForEach(std::max<size_t>(devices_.size(), 1)) / 4, 1, 3);
    return options;
  }

  // Their heuristic would choose otherwise, and their findings would pass for those of the first.
  void LeaveOutOtherModels(const std::string& platform) {
    std::vector<std::future<bool>> is_other;
    for (const int device : devices_ | std::views::drop(1)) {
      is_other.push_back(std::async(std::launch::async, [&, device] {
        const pb::Hello hello = Pool(PoolOn(device)).Hello();
        return hello.no_gpu().empty() && PlatformText(PlatformOf(hello)) != platform;
      }));
    }
    std::vector<int> alike = {devices_[0]};
    for (size_t i = 1; i < devices_.size(); ++i) {
      if (!is_other[i - 1].get())
        alike.push_back(devices_[i]);
      else if (options_.devices.empty())
        state_.add_devices_left_out(devices_[i]);
      else
        throw Error("GPU {} is of another model than GPU {}, and needs a hunt of its own",
                    devices_[i], devices_[0]);
    }
    devices_ = alike;
  }

  // Returns what kept the GPU from its end, if anything did.
  std::string HuntOn(int device, Pool& field, int64_t first_batch, HuntBook& book) {
    const int cores = CoresForEach(devices_.size());
    const int lanes = options_.lanes > 0 ? options_.lanes : std::min(cores, kMostSurveyLanes);
    Pool bench(PoolOn(device));
    try {
      const pb::Hello& hello = field.Hello();
      if (!hello.no_gpu().empty()) throw Error("{}", hello.no_gpu());
      field.KeepSparesForSurveys(cores > 4 ? 2 : 1, lanes);
      const auto is_out_of_time = [&] {
        return state_.seconds_wanted() > 0 && Now() - start_ >= state_.seconds_wanted();
      };
      const HunterOptions options{
          device,      lanes,         options_.goes_past_hangs, devices_.size() > 1,
          first_batch, is_out_of_time};
      if (IsSweep(state_)) {
        Sweep sweep(state_.plan());
        Hunt(sweep, field, bench, book, options);
      } else {
        RandomCalls calls(state_.plan(), state_.seeds(0), hello);
        Hunt(calls, field, bench, book, options);
      }
    } catch (const Error& error) {
      if (!field.Interrupted()) return Format("stopped, because {}", error.what());
    }
    return "";
  }

  // The book calls it for one GPU at a time.
  void NoteProgress(pb::HuntState now) {
    now.set_seconds(Now() - start_);
    if (now.kinds_size() > kinds_saved_ || Now() - saved_at_ > kSecondsBetweenSaves) {
      folder_.WriteState(now);
      saved_at_ = Now();
    }
    for (; kinds_saved_ < now.kinds_size(); ++kinds_saved_)
      options_.on_new_kind(now.kinds(kinds_saved_), now);
    options_.on_progress(now);
  }

  // Puts a smaller call, with its bisection, in the place of the kind's bundle.
  void Study(Pool& pool, pb::Kind& kind) const {
    const Bundle found = folder_.Open(kind.name());
    Experiment of_found(pool, SpecimenOf(found, 0));
    const Confirmation seen = Confirm(of_found);
    if (!Failed(seen.outcome)) return;
    const Minimized minimized = Minimize(of_found, seen, options_.seconds_to_study);
    pb::Manifest small = ManifestOfFailure({minimized.subject}, minimized.outcome, pool.Hello());
    small.set_source(pb::SOURCE_HUNTED);
    *small.mutable_notes() = found.manifest().notes();
    for (pb::Manifest manifest : {small, found.manifest()}) {
      pool.Refresh();
      Experiment experiment(pool, SpecimenOf(Bundle::Make(manifest), 0));
      const Bisected bisected = Bisect(experiment, {.budget_seconds = options_.seconds_to_study});
      const pb::Outcome& baseline = bisected.measured.baseline();
      if (pool.Interrupted()) return;
      if (!SameManner(baseline, seen.outcome)) continue;
      *manifest.mutable_findings() = FindingsInWords(bisected, experiment.subject());
      folder_.Write(kind, Bundle::Make(manifest), baseline);
      return kind.set_is_studied(true);
    }
  }

  const HuntFolder& folder_;
  const HuntOptions& options_;
  pb::HuntState& state_;
  std::vector<int> devices_;
  std::optional<Pool> first_field_;
  double start_ = 0;  // When the search would have begun, had it never paused.
  double saved_at_ = 0;
  int kinds_saved_ = state_.kinds_size();
};

}  // namespace

void RunHuntIn(const HuntFolder& folder, const HuntOptions& options, pb::HuntState& state) {
  state.clear_obstacles();
  state.clear_devices_left_out();
  state.set_has_ended(false);
  if (options.goes_past_hangs) state.set_was_ended_by_hang(false);
  HuntRun run(folder, options, state);
  if (run.FindMachine()) {
    folder.WriteState(state);
    CatchInterrupts();
    run.Search();
    run.StudyKinds();
  }
  if (WasInterrupted()) state.add_obstacles("it was interrupted, and --resume goes on with it");
  state.set_has_ended(true);
  folder.WriteState(state);
}

}  // namespace gemmrepro
