#include "capture/checks/nan_watch.h"

#include "capture/journal/squeezed_event.h"
#include "proto/bundle_fields.h"

namespace gemmrepro {
namespace {

// An episode this long gets its bundle without waiting for the end, which may be a kill.
constexpr int64_t kOutputsOfLastingEpisode = 256;

bool IsSet(uint32_t& flag) { return std::atomic_ref(flag).load(std::memory_order_acquire) != 0; }
bool TakeFlag(uint32_t& flag) { return IsSet(flag) && std::atomic_ref(flag).exchange(0) != 0; }

}  // namespace

NanWatch::Finding NanWatch::Take(ScanFlags& flags) {
  const bool is_born = TakeFlag(flags.born);
  const bool is_inherited = TakeFlag(flags.inherited);
  return {is_born || is_inherited, is_born, is_born && TakeFlag(flags.large)};
}

Incident NanWatch::IncidentOf(const Entry& entry) {
  using namespace field::Trigger;
  Incident incident{
      .trigger = entry.finding.is_born ? TRIGGER_NON_FINITE_OUTPUT : TRIGGER_NON_FINITE_INPUT,
      .events = {*entry.call.event}};
  incident.events[0].observed.sequence = entry.call.sequence;
  incident.events[0].observed.origin = entry.call.origin;
  if (entry.finding.is_born) incident.can_overflow = entry.finding.can_overflow;
  return incident;
}

NanSite NanWatch::SiteOf(const Entry& entry) {
  if (entry.graph != 0) return {entry.graph};
  const auto& [call, observed] = *entry.call.event;
  uint64_t place = observed.caller;
  for (const int64_t part :
       {call[Setting::transa], call[Setting::transb], int64_t{call.matrices[Role::d].type}})
    place = Mix(place + part);
  for (const NameId name : entry.call.origin.names()) place = Mix(place + name);
  return {place, call.size()};
}

NanWatch::Board* NanWatch::BoardFor(const CheckContext& context) {
  if (!block_) {
    block_.emplace(sizeof(Board));
    entries_.resize(kPending);
    board_ = reinterpret_cast<Board*>(block_->data());
  }
  return reinterpret_cast<Board*>(block_->For(context));
}

NanWatch::Entry& NanWatch::Append() {
  if (next_ - settled_ == kPending) SettleOldest();
  board_.load()->flags[next_ % kPending] = {};
  return entries_[next_++ % kPending] = {};
}

NanWatch::Ticket NanWatch::Enrol(const CheckContext& context, Scanned call) {
  const std::lock_guard lock(mutex_);
  Board* board = BoardFor(context);
  Append().call = std::move(call);
  return {&board->flags[(next_ - 1) % kPending], &board->alarm, next_ - 1};
}

NanWatch::Ticket NanWatch::EnrolCaptured(const CheckContext& context, const Event& event) {
  const std::lock_guard lock(mutex_);
  if (captured_.size() == kMostCaptured) return {};
  Board* board = BoardFor(context);
  if (!captured_flags_) captured_flags_.emplace(kMostCaptured * sizeof(ScanFlags));
  auto* flags = reinterpret_cast<ScanFlags*>(captured_flags_->For(context));
  captured_.push_back(Squeeze(event));
  return {flags + captured_.size() - 1, &board->alarm_in_graph};
}

void NanWatch::NoteGraphLaunch(uint64_t executable, std::pair<int64_t, int64_t> gemms) {
  const std::lock_guard lock(mutex_);
  if (captured_.empty()) return;
  ReadGraphs();
  Entry& entry = Append();
  entry.graph = executable;
  entry.gemms = gemms;
}

void NanWatch::NoteFinished(Ticket ticket, bool has_operands) {
  const std::lock_guard lock(mutex_);
  reports_each_episode_ = has_operands;
  if (ticket.number >= settled_) entries_[ticket.number % kPending].has_finished = true;
  while (settled_ < next_ && entries_[settled_ % kPending].has_finished) SettleOldest();
}

void NanWatch::Report(Entry& entry) {
  entry.was_reported = true;
  with_bundle_.insert(SignatureOf(news_.incidents.emplace_back(IncidentOf(entry))));
  has_news_ = true;
}

// These two are written at once, since the job may not live to see them settled.
void NanWatch::ReportIfFirst(Entry& entry) {
  if (!entry.finding.is_bad || entry.was_reported || found_born_) return;
  found_born_ = entry.finding.is_born;
  if (found_born_ || !std::exchange(found_inherited_, true)) Report(entry);
}

void NanWatch::Read(uint64_t number) {
  Entry& entry = entries_[number % kPending];
  const Finding finding = Take(board_.load()->flags[number % kPending]);
  if (finding.is_bad && !entry.finding.is_born && !entry.was_reported) entry.finding = finding;
  ReportIfFirst(entry);
}

// A graph's scans do not say in which launch they ran. The last one is blamed, so that only a later
// one can clear it.
void NanWatch::ReadGraphs() {
  if (!TakeFlag(board_.load()->alarm_in_graph)) return;
  auto* flags = reinterpret_cast<ScanFlags*>(captured_flags_->data());
  for (size_t i = 0; i < captured_.size(); ++i) {
    const Finding finding = Take(flags[i]);
    const std::optional<WaitingCall> call = finding.is_bad ? Unsqueeze(captured_[i]) : std::nullopt;
    if (!call) continue;
    TakeFlag(flags[i].bad_c);
    const Observed& observed = call->event.observed;
    uint64_t number = next_;
    const auto holds_it = [&](const Entry& x) {
      return x.graph != 0 && x.gemms.first <= observed.sequence &&
             observed.sequence <= x.gemms.second;
    };
    while (number > settled_ && !holds_it(entries_[(number - 1) % kPending])) --number;
    Entry& entry = number > settled_ ? entries_[(number - 1) % kPending] : Append();
    if (entry.graph == 0) {
      // Its launch went unseen. So would the one that clears it.
      entry.graph = UINT64_MAX;
      entry.gemms = {0, INT64_MAX};
    }
    if (entry.finding.is_bad) continue;
    entry.call = {std::make_shared<Event>(call->event), observed.sequence, observed.origin};
    entry.finding = finding;
    ReportIfFirst(entry);
  }
}

void NanWatch::CountInEpisode(const Entry& reported) {
  if (reported_in_episode_.empty()) counters_.Add(Counter::kOpenWithoutBundle, -1);
  const Incident incident = IncidentOf(reported);
  reported_in_episode_.emplace_back(SignatureOf(incident), incident.trigger);
}

void NanWatch::ReportOpening() {
  if (!episode_.is_open() || !reported_in_episode_.empty()) return;
  Report(opening_);
  CountInEpisode(opening_);
}

void NanWatch::SettleOldest() {
  Read(settled_);
  Entry& entry = entries_[settled_++ % kPending];
  const bool was_open = episode_.is_open();
  episode_.Note(SiteOf(entry), entry.finding.is_bad);
  if (!was_open && episode_.is_open()) {
    counters_.Add(Counter::kOpenWithoutBundle);
    const bool is_wanted =
        reports_each_episode_ || with_bundle_.contains(SignatureOf(IncidentOf(entry)));
    if (is_wanted && !entry.was_reported) Report(entry);
    opening_ = entry;
  }
  if (entry.was_reported) CountInEpisode(entry);
  if (episode_.length() >= kOutputsOfLastingEpisode) ReportOpening();
  if (!was_open || episode_.is_open()) return;
  if (reported_in_episode_.empty()) {
    counters_.Add(Counter::kOpenWithoutBundle, -1);
    counters_.Add(Counter::kRecoveredWithoutBundle);
  }
  news_.recovered.insert(news_.recovered.end(), reported_in_episode_.begin(),
                         reported_in_episode_.end());
  reported_in_episode_.clear();
  has_news_ = true;
}

// A scan that has reported shows that those before it in its stream have run.
void NanWatch::SettleUpToLastBad() {
  uint64_t end = settled_;
  for (uint64_t number = settled_; number < next_; ++number) {
    Read(number);
    if (entries_[number % kPending].finding.is_bad) end = number;
  }
  const auto stream_of = [&](uint64_t number) {
    const Entry& entry = entries_[number % kPending];
    return entry.graph == 0 ? std::optional(entry.call.event->observed.stream) : std::nullopt;
  };
  if (end == next_ || !entries_[end % kPending].finding.is_bad || !stream_of(end)) return;
  const std::optional<uint64_t> stream = stream_of(end);
  while (settled_ <= end && stream_of(settled_) == stream) SettleOldest();
}

bool NanWatch::has_news() const {
  Board* board = board_;
  return board != nullptr && (has_news_ || IsSet(board->alarm) || IsSet(board->alarm_in_graph));
}

NanWatch::News NanWatch::Collect(bool all_have_run) {
  const std::lock_guard lock(mutex_);
  if (board_ == nullptr) return {};
  if (TakeFlag(board_.load()->alarm)) SettleUpToLastBad();
  ReadGraphs();
  while (all_have_run && settled_ < next_) SettleOldest();
  if (all_have_run) ReportOpening();
  has_news_ = false;
  return std::exchange(news_, {});
}

}  // namespace gemmrepro
