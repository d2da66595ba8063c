#include "capture/engine/reporter.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "capture/bundling/recovery.h"
#include "capture/engine/host_manners.h"
#include "capture/probes/backtrace.h"
#include "proto/bundle_fields.h"
#include "proto/write/encode.h"

namespace gemmrepro {
namespace {

// Keeps memory flat in a program whose every call is distinct. The ledger still knows the rest.
constexpr size_t kMaxSignatures = 50'000;

struct Callback {
  std::mutex mutex;
  std::function<void(const std::string&)> function;
};

Callback& TheCallback() {
  static auto* callback = new Callback;
  return *callback;
}

}  // namespace

Reporter::Reporter(const Options& options)
    : run_(options.out, identity_), made_out_(access(options.out.c_str(), F_OK) != 0) {
  const bool on_disk = Guarded([&] {
    run_.Create();
    journal_ =
        Journal::Create(run_.OwnJournal(), {identity_.recorder, getpid(), rank_.value_or(-1)});
    journal_path_ = run_.OwnJournal();
  });
  if (!on_disk) journal_ = Journal::CreateInMemory();
}

void Reporter::SetCallback(std::function<void(const std::string&)> callback) {
  const std::lock_guard lock(TheCallback().mutex);
  TheCallback().function = std::move(callback);
}

void Reporter::NoteCallSite(const Driver* cuda, uint64_t caller, int version, int device) {
  // Both take the loader's lock, which a thread that waits for ours may hold.
  const std::optional<Frame> frame =
      journal_->Caller(caller) ? std::nullopt : std::optional(FrameAt(caller));
  std::unique_lock lock(mutex_);
  if (frame && !journal_->Caller(caller)) journal_->AddCaller(caller, *frame);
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
    journal_->SetEnvironment(environment);
}

void Reporter::Flush(uint64_t signature, Occurrences& occurrences) {
  const int64_t news = occurrences.all - std::exchange(occurrences.in_ledger, occurrences.all);
  if (news == 0) return;
  const Shield shield;
  Guarded([&] { run_.AddOccurrences(signature, news, rank_); });
}

bool Reporter::IsNew(uint64_t signature) {
  const std::lock_guard lock(mutex_);
  if (occurrences_.size() >= kMaxSignatures && !occurrences_.contains(signature)) return false;
  Occurrences& occurrences = occurrences_[signature];
  // A process that is killed has then reported at least half of its count.
  if (std::has_single_bit(static_cast<uint64_t>(++occurrences.all))) Flush(signature, occurrences);
  return occurrences.all == 1;
}

bool Reporter::CountFault(int device) {
  std::unique_lock lock(mutex_);
  const auto [found, is_first] = faults_.emplace(device, 0);
  const uint64_t signature = found->second;
  lock.unlock();
  if (signature != 0) IsNew(signature);
  return !is_first;
}

void Reporter::ReportFault(int device, int cuda_error, const Options& options,
                           const std::function<void(Incident&)>& amend) {
  Incident incident{.trigger = field::Trigger::TRIGGER_DEVICE_FAULT,
                    .events = journal_->Events(),
                    .cuda_error = cuda_error};
  std::erase_if(incident.events, [&](const Event& event) {
    return event.observed.device != device && event.observed.device >= 0;
  });
  if (incident.events.empty()) return;
  KeepSuspects(*journal_, incident);
  if (amend) amend(incident);
  const uint64_t signature = SignatureOf(incident);
  {
    const std::lock_guard lock(mutex_);
    faults_[device] = signature;
  }
  IsNew(signature);
  Report(std::move(incident), options);
  journal_->MarkFaultReported();
}

std::optional<std::string> Reporter::Report(Incident incident, const Options& options) {
  const Shield shield;
  incident.rank = rank_;
  incident.calls = journal_->calls();
  const std::optional<Frame> caller =
      journal_->Caller(incident.events[incident.subject].observed.caller);
  if (incident.backtrace.empty() && caller) incident.backtrace = {*caller};
  {
    const std::lock_guard lock(mutex_);
    incident.environment = journal_->Environment();
  }
  const bool is_failure = incident.trigger != field::Trigger::TRIGGER_SELECTED;
  std::optional<std::string> path;
  {
    const std::lock_guard lock(write_mutex_);
    path = run_.Write(std::move(incident), options);
  }
  if (!path) return path;
  if (is_failure) Say(Format("wrote {}", *path));
  std::unique_lock lock(TheCallback().mutex);
  const auto callback = TheCallback().function;
  lock.unlock();
  if (callback) callback(*path);
  return path;
}

void Reporter::Note(std::string_view key, std::string_view value, int64_t count) {
  const Shield shield;
  if (count > 0) run_.AddFact(key, value, count);
}

// What `record` would say, were it there.
void Reporter::SayClosingWords() {
  const std::lock_guard lock(write_mutex_);
  const RunLedger& ledger = run_.Read();
  for (const auto& [fact, count] : ledger.facts) {
    const std::vector<std::string_view> words = Split(fact, ' ');
    if (words.size() == 3 && words[1] == "uncaptured")
      Say(Format("{} to {} could not be captured", Count(count, "call"), words[2]));
    if (words.size() == 3 && words[1] == "capped")
      Say(Format("{} not written: the run reached {}", Count(count, "bundle"), words[2]));
  }
  for (const uint64_t signature : ledger.order) {
    const RunLedger::Written& bundle = ledger.bundles.at(signature);
    if (bundle.occurrences > 1 && ledger.order.size() <= 10)
      Say(Format("{} occurred {} times", bundle.name, Digits(bundle.occurrences)));
  }
}

void Reporter::Close() {
  const Shield shield;
  if (journal_->settled()) return;
  journal_->MarkSettled();
  {
    const std::lock_guard lock(mutex_);
    for (auto& [signature, occurrences] : occurrences_) Flush(signature, occurrences);
  }
  Guarded([&] { NoteCalls(*journal_, run_); });
  if (!journal_path_.empty()) Journal::Remove(journal_path_);
  if (identity_.recorder != 0 || !run_.Journals().empty()) return;
  SayClosingWords();
  run_.RemoveIfIdle(made_out_);
}

}  // namespace gemmrepro
