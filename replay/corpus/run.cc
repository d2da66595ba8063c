#include "replay/corpus/run.h"

#include <algorithm>
#include <deque>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <numeric>
#include <set>

#include "replay/corpus/standing.h"

namespace gemmrepro {
namespace {

// cuBLAS reads its variables once, so bundles share a worker only if they agree on them.
class WarmPools {
 public:
  explicit WarmPools(PoolOptions options) : options_(std::move(options)) {}

  Pool& For(const pb::Environment& recorded) {
    constexpr size_t kMostPools = 3;
    const std::vector<std::string> variables = AppliedVariables(recorded);
    const auto found = std::ranges::find(pools_, variables, &Entry::first);
    if (found != pools_.end()) {
      pools_.splice(pools_.begin(), pools_, found);
    } else {
      if (pools_.size() == kMostPools) pools_.pop_back();
      options_.recorded = recorded;
      pools_.emplace_front(variables, options_);
    }
    return pools_.front().second;
  }

 private:
  using Entry = std::pair<std::vector<std::string>, Pool>;

  PoolOptions options_;
  std::list<Entry> pools_;  // The one that was used last comes first.
};

// Such as a lack of memory, which another GPU of its kind may not have.
bool IsTroubleOfOneGpu(const pb::Outcome& outcome) {
  return outcome.result() == pb::RESULT_IMPOSSIBLE &&
         (outcome.status() != 0 || outcome.cuda_error() != 0);
}

class Run {
 public:
  Run(const CorpusFolder& folder, const std::vector<std::string>& names,
      const CorpusOptions& options, pb::CorpusReport& report)
      : folder_(folder), names_(names), options_(options), report_(report) {}

  WarmPools PoolsOn(int device) const {
    PoolOptions options = options_.pool;
    options.device = device;
    return WarmPools(options);
  }

  // Until this kind of GPU has no bundle left that this one has not tried. The pools stay with one
  // thread, because a worker dies with the thread that started it.
  void Work(int device, WarmPools pools) {
    const pb::Hello hello = pools.For({}).Hello();
    const std::string name = hello.no_gpu().empty() ? PlatformText(PlatformOf(hello)) : "";
    std::unique_lock lock(mutex_);
    const auto [found, is_new] = kinds_.try_emplace(name);
    if (is_new && !name.empty()) report_.add_machines(name);
    Kind& kind = found->second;
    kind.devices.insert(device);
    while (std::optional<Job> job = Take(kind, device)) {
      lock.unlock();
      job->result = ReplayCase(
          folder_, names_[job->index], hello,
          [&](const Bundle& bundle) -> Lab& { return pools.For(bundle.manifest().environment()); });
      job->tried_on.insert(device);
      lock.lock();
      if (IsTroubleOfOneGpu(job->result.outcome()))
        kind.handed_back.push_back(std::move(*job));
      else
        *report_.add_cases() = std::move(job->result);
      options_.progress(report_.cases_size() / static_cast<double>(names_.size() * kinds_.size()));
    }
  }

  // Once no worker runs. False if a bundle came back after the GPUs that could take it had stopped.
  bool Settle(bool for_good) {
    bool settled = true;
    for (auto& [name, kind] : kinds_) {
      std::erase_if(kind.handed_back, [&, &devices = kind.devices](const Job& job) {
        const bool done = for_good || job.tried_on == devices;
        if (done) *report_.add_cases() = job.result;
        return done;
      });
      settled &= kind.handed_back.empty();
    }
    return settled;
  }

 private:
  struct Job {
    size_t index = 0;
    std::set<int> tried_on;
    pb::Case result;
  };

  struct Kind {
    std::set<int> devices;
    size_t next = 0;
    std::deque<Job> handed_back;
  };

  std::optional<Job> Take(Kind& kind, int device) const {
    if (kind.next < names_.size()) return Job{kind.next++};
    const auto found = std::ranges::find_if(
        kind.handed_back, [&](const Job& job) { return !job.tried_on.contains(device); });
    if (found == kind.handed_back.end()) return std::nullopt;
    Job job = std::move(*found);
    kind.handed_back.erase(found);
    return job;
  }

  const CorpusFolder& folder_;
  const std::vector<std::string>& names_;
  const CorpusOptions& options_;
  pb::CorpusReport& report_;
  std::mutex mutex_;
  std::map<std::string, Kind> kinds_;
};

}  // namespace

void ReplayCorpus(const CorpusFolder& folder, const std::vector<std::string>& names,
                  const CorpusOptions& options, pb::CorpusReport& report) {
  if (names.empty()) return;
  Run run(folder, names, options, report);
  std::vector<int> devices = options.devices;
  WarmPools first = run.PoolsOn(devices.empty() ? 0 : devices[0]);
  if (devices.empty()) {
    devices.resize(std::max(first.For({}).Hello().device_count(), 1));
    std::iota(devices.begin(), devices.end(), 0);
  }
  const auto work = [&](WarmPools pools) {
    std::vector<std::future<void>> others;
    for (size_t i = 1; i < devices.size() * std::min<size_t>(options.jobs, names.size()); ++i) {
      others.push_back(std::async(std::launch::async, [&run, device = devices[i % devices.size()]] {
        run.Work(device, run.PoolsOn(device));
      }));
    }
    run.Work(devices[0], std::move(pools));
    for (std::future<void>& other : others) other.get();
  };
  work(std::move(first));
  // A GPU that has stopped answering would be waited for without end.
  for (size_t round = 1; !run.Settle(round >= devices.size()); ++round)
    work(run.PoolsOn(devices[0]));
}

}  // namespace gemmrepro
