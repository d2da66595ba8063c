#include "replay/log/logged_process.h"

#include <algorithm>
#include <csignal>
#include <ranges>

#include "core/base/error.h"
#include "core/base/one_of.h"
#include "proto/read/convert.h"
#include "proto/read/queries.h"
#include "proto/write/container.h"
#include "replay/record/log_gaps.h"

namespace gemmrepro {
namespace {

constexpr size_t kLongestLine = 16 * kKiB;
constexpr size_t kMostLaunches = 1024;
constexpr size_t kMostLaunchingThreads = 4096;

// A program tries these to learn what the library has, and expects some to fail.
bool IsRoutineProbe(std::string_view function) {
  return !Contains(function, "GetHeuristic") &&
         (function.ends_with("GetAttribute") || function.ends_with("Destroy") ||
          Contains(function, "MatmulAlgo"));
}

bool IsNameOfFunction(std::string_view text) {
  const auto is_of_a_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return text.starts_with("cublas") && std::ranges::all_of(text, is_of_a_name);
}

// Whether a call that has logged no error was refused all the same.
bool IsSilentRefusal(const LoggedFailure& failure) {
  // cuBLAS has kernels of its own for what cuBLASLt declines.
  if (IsOnBehalfOfClassicCall(failure.function)) return false;
  if (!failure.draft) return !failure.reason.empty();
  const Call& call = failure.draft->call;
  return !IsGemm(call.entry) || (call.m() > 0 && call.n() > 0 && call.k() > 0);
}

}  // namespace

LoggedProcess::LoggedProcess(LogBundles& bundles, LoggedMachine& machine,
                             std::vector<std::string> loaded_files)
    : bundles_(bundles),
      machine_(machine),
      loaded_files_(std::move(loaded_files)),
      loaded_version_(CublasVersionAmong(loaded_files_)),
      part_(bundles.NewPart([this] { return EncodedEnvironment(); })) {
  bundles_.Add(Counter::kProcesses);
}

void LoggedProcess::Read(std::string_view bytes) {
  for (size_t end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    if (!std::exchange(skips_to_next_line_, false))
      ReadLine(partial_line_.empty() ? bytes.substr(0, end) : partial_line_.append(bytes, 0, end));
    partial_line_.clear();
    bytes.remove_prefix(end + 1);
  }
  if (skips_to_next_line_) return;
  partial_line_ += bytes;
  if (partial_line_.size() <= kLongestLine) return;
  bundles_.NoteGap(log_gap::kUnreadableLines);
  NoteSkip();
}

void LoggedProcess::NoteSkip() {
  partial_line_.clear();
  skips_to_next_line_ = true;
  walker_.Forget();
  last_failure_.reset();
  has_forgotten_launches_ = true;
}

void LoggedProcess::ReadLine(std::string_view line) {
  if (line.empty()) return;
  // A write that a full disk has cut short, or that another has overwritten, leaves a line with no
  // anchor, with two, or with a gap.
  const size_t anchor = line.find(LtLogWalker::kAnchor);
  const std::string_view rest =
      line.substr(anchor == std::string_view::npos ? 0 : anchor + LtLogWalker::kAnchor.size());
  try {
    if (anchor == std::string_view::npos || Contains(rest, LtLogWalker::kAnchor) ||
        line.find('\0') != std::string_view::npos)
      throw Error("it is damaged");
    walker_.Read(WholePassage(rest).passage());
  } catch (const Error&) {
    bundles_.NoteGap(log_gap::kUnreadableLines);
    walker_.Forget();
    has_forgotten_launches_ = true;
  }
}

LoggedProcess::LoggedCall LoggedProcess::Completed(Draft draft) const {
  const PerRole<Pointer> logged = draft.call.pointers;
  LoggedCall made{.notes = draft.notes};
  std::set<std::string> used_flags;
  const pb::Call message = Complete(std::move(draft), {}, used_flags).events(0).call();
  made.facts.assumed.assign(message.assumed().begin(), message.assumed().end());
  Call& call = made.event.call = ToCall(message);
  // The real addresses tell which memory the calls of one bundle share.
  for (const auto& role : kRoles) {
    if (!IsOneOf(role.key, Role::alpha, Role::beta)) call.pointers[role.key] = logged[role.key];
  }
  return made;
}

void LoggedProcess::ForgetOlderLaunches() {
  std::vector<int64_t> numbers;
  numbers.reserve(launches_.size());
  for (const auto& [fingerprint, call] : launches_) numbers.push_back(call.event.observed.sequence);
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle);
  std::erase_if(launches_,
                [&](const auto& x) { return x.second.event.observed.sequence < *middle; });
  has_forgotten_launches_ = true;
}

void LoggedProcess::OnLaunch(int64_t thread, std::string_view function, const LogFields& fields) {
  bundles_.Add(Counter::kGemms);
  ++gemms_;
  last_failure_.reset();
  // A log repeats a few calls millions of times.
  const uint64_t fingerprint = FingerprintOf(fields) + function.size();
  auto known = launches_.find(fingerprint);
  if (known == launches_.end()) {
    LoggedCall call = Completed(DraftOfLaunch(function, fields));
    call.facts.reached_launch = true;
    call.signature_if_selected = SignatureOf(pb::TRIGGER_SELECTED, SignatureOf(call.event), 0);
    if (launches_.size() >= kMostLaunches) ForgetOlderLaunches();
    known = launches_.emplace(fingerprint, std::move(call)).first;
  }
  if (last_launches_.size() >= kMostLaunchingThreads) last_launches_.clear();
  last_launches_[thread] = fingerprint;
  LoggedCall& call = known->second;
  call.event.observed.sequence = gemms_;
  call.event.observed.thread = static_cast<int32_t>(thread);

  const Options& options = bundles_.options();
  const bool is_selected =
      options.match.empty() ? options.all : options.match.Selects(call.event.call, gemms_, "");
  if (is_selected && bundles_.Count(call.signature_if_selected, pb::TRIGGER_SELECTED))
    bundles_.Store(IncidentOf(pb::TRIGGER_SELECTED, call), part_);
}

// Nothing if the log has not even the name of a function.
std::optional<LoggedProcess::LoggedCall> LoggedProcess::CallOf(LoggedFailure& failure) const {
  const auto last = last_launches_.find(failure.thread);
  if (!IsNameOfFunction(failure.function)) return std::nullopt;
  LoggedCall call;
  if (failure.sign == LoggedFailure::Sign::kErrorAfterLaunch && last != last_launches_.end() &&
      launches_.contains(last->second)) {
    call = launches_.at(last->second);
  } else if (failure.draft) {
    call = Completed(std::move(*failure.draft));
    if (IsOnBehalfOfClassicCall(failure.function)) {
      call.facts.assumed.emplace_back("entry");
      call.notes.emplace_back(
          "cuBLAS asked this of cuBLASLt for a classic call, and may then have run that another "
          "way");
    }
  } else {
    call.event.call.entry = Entry::other;
    call.event.observed.function.Set(failure.function);
  }
  if (failure.is_pieced_together && call.event.call.entry != Entry::other)
    call.facts.assumed.emplace_back(kAssumedDescriptors);
  call.event.observed.sequence = gemms_;
  call.event.observed.thread = static_cast<int32_t>(failure.thread);
  return call;
}

void LoggedProcess::OnFailure(LoggedFailure failure) {
  using enum LoggedFailure::Sign;
  if (IsRoutineProbe(failure.function)) return bundles_.Add(Counter::kDeclinedProbes);
  const bool is_product = failure.function.ends_with("Matmul");
  if (is_product && failure.sign != kErrorAfterLaunch) {
    bundles_.Add(Counter::kGemms);
    ++gemms_;
  }
  const bool was_cut_off = failure.sign == kNoAnswer && exit_ == Exit::kKilled;
  const bool may_be_cut_off =
      failure.sign == kNoAnswer && exit_ == Exit::kUnknown && failure.reason.empty();
  if (!was_cut_off && failure.error.empty() && (may_be_cut_off || !IsSilentRefusal(failure)))
    return bundles_.NoteGap(log_gap::kUnexplained);
  std::optional<LoggedCall> call = CallOf(failure);
  if (!call) return bundles_.NoteGap(log_gap::kUnreadableLines);
  if (was_cut_off) return cut_off_.push_back(std::move(*call));

  const bool found_none = failure.sign == kNoAlgorithm;
  if (found_none) call->event.observed.algorithms_found = 0;
  Incident incident = IncidentOf(found_none ? pb::TRIGGER_NO_ALGORITHM : pb::TRIGGER_STATUS, *call);
  incident.logged_reason = failure.reason;
  if (failure.sign == kNoAnswer)
    incident.notes.emplace_back(
        "The log has no error for it. It counts as refused since it got no answer and ran "
        "nothing. A process that is killed in the call looks the same.");
  // That is how a GPU's fault shows in the log, if it shows at all.
  if (failure.sign == kErrorAfterLaunch) bundles_.Add(Counter::kStopsInsideCublas);
  if (bundles_.Count(SignatureOf(incident), incident.trigger)) bundles_.Store(incident, part_);
  last_failure_ = std::move(incident);
}

const std::string& LoggedProcess::EncodedEnvironment() {
  if (!environment_) environment_ = machine_.EnvironmentWith(loaded_files_);
  return *environment_;
}

// A static cuBLAS may have written the log, though a shared one is loaded too.
std::pair<int, const char*> LoggedProcess::Version() const {
  const int logged = walker_.version();
  if (loaded_version_ > 0 && (logged == 0 || logged == loaded_version_ - loaded_version_ % 100))
    return {loaded_version_, "The version of cuBLAS is that of the libcublasLt that was loaded."};
  if (logged > 0) return {logged, "The log has only the first two numbers of cuBLAS's version."};
  return {0, "The log does not give the version of cuBLAS."};
}

Incident LoggedProcess::IncidentOf(unsigned trigger, const LoggedCall& call) {
  Incident incident{.trigger = trigger,
                    .events = {call.event},
                    .log_facts = {call.facts},
                    .environment = EncodedEnvironment(),
                    .calls = gemms_};
  for (const std::string& note : call.notes)
    incident.notes.push_back(note.starts_with("cu") ? note + "." : Sentence(note));
  const auto [version, origin] = Version();
  incident.events[0].observed.cublas_version = version;
  incident.notes.push_back(Format("{} {}", machine_.Note(), origin));
  return incident;
}

std::optional<Incident> LoggedProcess::IncidentOfDeath(const Death& death) {
  std::vector<const LoggedCall*> calls;
  calls.reserve(launches_.size());
  for (const auto& [fingerprint, call] : launches_) calls.push_back(&call);
  std::ranges::sort(calls, {}, [](const LoggedCall* x) { return x->event.observed.sequence; });
  for (const LoggedCall& call : cut_off_) calls.push_back(&call);
  if (calls.empty()) return std::nullopt;

  Incident incident = IncidentOf(pb::TRIGGER_PROCESS_DEATH, *calls.back());
  incident.gaps = {.calls_dropped = has_forgotten_launches_};
  incident.signal = death.signal;
  incident.exit_code = death.exit_code;
  if (!death.is_own)
    incident.notes.emplace_back(
        "That is how the command ended. How this process did is not known.");
  // From the last one back, each distinct call once.
  std::set<uint64_t> seen = {SignatureOf(calls.back()->event)};
  for (const LoggedCall* call : calls | std::views::reverse) {
    if (!seen.insert(SignatureOf(call->event)).second) continue;
    if (std::ssize(incident.events) == kMaxEvents) {
      incident.gaps->calls_dropped = true;
      break;
    }
    incident.events.push_back(call->event);
    incident.events.back().observed.cublas_version = Version().first;
    incident.log_facts.push_back(call->facts);
  }
  std::ranges::reverse(incident.events);
  std::ranges::reverse(incident.log_facts);
  incident.subject = incident.events.size() - 1;
  return incident;
}

void LoggedProcess::End(Exit exit) {
  exit_ = exit;
  // A write that was cut short may have been the one that answered a call.
  if (!partial_line_.empty()) {
    bundles_.NoteGap(log_gap::kUnreadableLines);
    NoteSkip();
  }
  try {
    walker_.EndCalls();
  } catch (const Error&) {
    bundles_.NoteGap(log_gap::kUnreadableLines);
  }
  Flush();
}

void LoggedProcess::Die(const Death& death) {
  // A program aborts or exits on a failure that it was told of. Any other signal cuts it off.
  const bool may_have_given_up = IsOneOf(death.signal, 0, SIGABRT);
  // Under a launcher that failed, any rank may be the one that was refused.
  const Exit without_a_signal = death.told_to_stop ? Exit::kUnknown : Exit::kByItself;
  End(may_have_given_up ? without_a_signal : Exit::kKilled);
  const bool was_asked_to = death.signal == 0 ? death.told_to_stop : !IsViolent(death.signal);
  if (was_asked_to) return;
  if (may_have_given_up && last_failure_) {
    bundles_.StoreAsFatal(*last_failure_);
    // A program gives up at a refusal far more often than it meets an earlier fault after one.
    if (!last_failure_->log_facts[0].reached_launch) return;
  }
  if (!cut_off_.empty()) bundles_.Add(Counter::kStopsInsideCublas);
  if (std::optional<Incident> incident = IncidentOfDeath(death))
    bundles_.StoreAsFatal(std::move(*incident));
}

}  // namespace gemmrepro
