#include "capture/engine/reporter.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "capture/bundling/death.h"
#include "capture/bundling/suspects.h"
#include "capture/engine/host_manners.h"
#include "proto/bundle_fields.h"
#include "proto/write/encode.h"

namespace gemmrepro {
namespace {

using Callback = std::function<void(const std::string&)>;

// No lock, which a fork could leave locked. One that is replaced stays alive: it may be running.
std::atomic<const Callback*> the_callback = nullptr;

// A program notices a refusal or a fault by itself. These it does not, so they are said at once.
void AnnounceIfSilent(const Incident& incident, std::string_view call) {
  using namespace field::Trigger;
  constexpr auto kSilent = std::to_array<std::pair<unsigned, std::string_view>>(
      {{TRIGGER_WRONG_RESULT, "a wrong result"},
       {TRIGGER_MISTAKE, "a mistake that spoils the result"},
       {TRIGGER_NON_FINITE_OUTPUT, "NaN or Inf from finite inputs"},
       {TRIGGER_RACE, "a race with another stream"}});
  const auto* what =
      std::ranges::find_if(kSilent, [&](const auto& x) { return x.first == incident.trigger; });
  if (what == kSilent.end()) return;
  std::string outcome;
  if (incident.guarding == field::Guarding::GUARDING_STEERED)
    outcome = Format(". --guard runs it with {}", ConfigText(incident.replacement.config));
  if (incident.guarding == field::Guarding::GUARDING_FORWARDED)
    outcome = ". --guard found no algorithm that passes, so it runs as it is";
  if (incident.guarding == field::Guarding::GUARDING_NOT_STEADY)
    outcome = ". The failure does not follow the call, so --guard leaves it as it is";
  const bool is_only_tested = incident.guarding != field::Guarding::GUARDING_NONE;
  Say(Format("{} in {}{}{}", what->second, is_only_tested ? "a test of " : "", call, outcome));
}

}  // namespace

void Reporter::SetCallback(Callback callback) {
  the_callback = callback ? new Callback(std::move(callback)) : nullptr;
}

bool Reporter::HasCallback() { return the_callback != nullptr; }

void Reporter::NoteCallSite(const Driver* cuda, uint64_t caller, int version, int device) {
  // Both take the loader's lock, which a thread that waits for ours may hold.
  const std::optional<Frame> frame =
      journal().Caller(caller) ? std::nullopt : std::optional(frames_.Of(caller));
  std::unique_lock lock(mutex_);
  if (frame && !journal().Caller(caller)) journal().AddCaller(caller, *frame);
  lock.unlock();
  NoteMachine(cuda, version, device);
}

void Reporter::NoteMachine(const Driver* cuda, int version, int device) {
  std::unique_lock lock(mutex_);
  if (cuda == nullptr && noted_driver_) return;
  noted_driver_ = cuda != nullptr;
  if (!noted_.emplace(noted_driver_ ? version : -version, device).second) return;
  if (device >= 0 && std::ranges::find(devices_, device) == devices_.end())
    devices_.push_back(device);
  const std::vector<int> devices = devices_.empty() ? std::vector{0} : devices_;
  lock.unlock();
  const std::string environment = EncodeEnvironment(ObserveEnvironment(cuda, devices));
  lock.lock();
  if (devices.size() >= devices_.size() && noted_driver_ == (cuda != nullptr))
    journal().SetEnvironment(environment);
}

bool Reporter::CountFailure(uint64_t signature, unsigned trigger) {
  constexpr int64_t kMostRemembered = 200'000;
  const int64_t times = journal().tallies().Count(signature, trigger);
  if (times > 1 && !std::has_single_bit(static_cast<uint64_t>(times))) return false;
  const std::lock_guard lock(mutex_);
  if (times == 0 && untallied_.size() < kMostRemembered) return untallied_.Add(signature);
  if (times == 0) return !untallied_.Has(signature);
  const auto written = failure_paths_.find(signature);
  if (written == failure_paths_.end()) return times == 1;
  if (access(written->second.c_str(), F_OK) == 0) return false;
  failure_paths_.erase(written);
  return true;
}

bool Reporter::IsFirstToSeeFault(int device) {
  const std::lock_guard lock(mutex_);
  return faulted_devices_.insert(device).second;
}

void Reporter::ReportFault(int device, int cuda_error, const Options& options,
                           const std::function<void(Incident&)>& amend) {
  Incident incident{.trigger = field::Trigger::TRIGGER_DEVICE_FAULT,
                    .events = journal().Events(),
                    .cuda_error = cuda_error};
  std::erase_if(incident.events, [&](const Event& event) {
    return event.observed.device != device && event.observed.device >= 0;
  });
  const std::unique_ptr<TimelineLog> log = timeline_.Snapshot();
  if (incident.events.empty()) incident.events = {EventOfFaultWithoutCalls(*log, cuda_error)};
  // The journal may have long forgotten the calls of a graph that is running.
  std::set<uint32_t> graphs;
  for (const Activity& launch : UnfinishedLaunches(*log, device)) {
    if (launch.kind != Activity::Kind::kGraph || !graphs.insert(launch.detail).second) continue;
    const std::vector<Event> gemms = timeline_.GemmsOfGraph(launch.detail);
    incident.events.insert(incident.events.begin(), gemms.begin(), gemms.end());
  }
  KeepSuspects(journal(), *log, {.device = device}, incident);
  if (amend) amend(incident);
  const uint64_t signature = SignatureOf(incident);
  CountFailure(signature, incident.trigger);
  Report(std::move(incident), options);
  journal().status().reported_fault = signature;
}

std::string Reporter::NameOfCall(const Event& event) const {
  const auto& [call, observed] = event;
  std::string place;
  if (observed.origin.line != kNoName) {
    const SourceLine line = SourceLine::FromJoined(journal().names()[observed.origin.line]);
    place = Printable(Format(", at {}:{} in {}", line.file, line.number, line.function));
  }
  const std::optional<int> rank = journal().owner().known_rank();
  return Format("GEMM {}{}: {}, m={} n={} k={}{}", Digits(observed.sequence),
                rank ? Format(" of rank {}", *rank) : "", SourceName(InfoOf(call.entry).symbol),
                call.m(), call.n(), call.k(), place);
}

void Reporter::AddProcessFacts(Incident& incident) {
  incident.rank = journal().owner().known_rank();
  incident.calls = journal().calls();
  LookUpNames(journal().names(), incident);
  const std::optional<Frame> caller =
      journal().Caller(incident.events[incident.subject].observed.caller);
  if (incident.backtrace.empty() && caller) incident.backtrace = {*caller};
  const std::lock_guard lock(mutex_);
  incident.environment = journal().Environment();
}

Stored Reporter::Report(Incident incident, const Options& options) {
  const Shield shield;
  AddProcessFacts(incident);
  AnnounceIfSilent(incident, NameOfCall(incident.events[incident.subject]));
  const uint64_t signature = SignatureOf(incident);
  const Gravity gravity = GravityOf(incident.trigger);
  std::unique_lock store_lock(store_mutex_);
  Stored stored = store_.Write(std::move(incident), options, gravity, journal().counters());
  store_lock.unlock();
  const bool is_new = stored.kind == Stored::Kind::kWritten;
  if (gravity != Gravity::kSelected && !stored.path.empty()) {
    Say(Format("{} {}", is_new ? "wrote" : "this run has its bundle already:", stored.path));
    const std::lock_guard lock(mutex_);
    failure_paths_[signature] = stored.path;
  }
  if (const Callback* callback = the_callback; is_new && callback != nullptr)
    (*callback)(stored.path);
  return stored;
}

void Reporter::Lose(Counter reason) { store_.Lose(reason, journal().counters()); }

void Reporter::Close(int exit_code, const Options& options) {
  const Shield shield;
  // A store of its own, since another thread may be in the middle of a bundle.
  BundleStore store(run());
  own_.Close(exit_code, store, options);
}

}  // namespace gemmrepro
