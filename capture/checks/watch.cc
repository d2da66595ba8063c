#include "capture/checks/watch.h"

#include <algorithm>

#include "capture/probes/bounds.h"
#include "capture/probes/context.h"
#include "core/call/placement.h"
#include "core/cuda/transfer.h"
#include "core/system/environment.h"

namespace gemmrepro {
namespace {

// Beyond this many multiply-adds, a lattice of the output is judged: a few milliseconds' work.
constexpr int64_t kMostTermsOnDevice = int64_t{1} << 30;
constexpr int64_t kMostTermsOnHost = int64_t{1} << 28;

}  // namespace

Watch::Watch(Watchers& watchers, const Options& options, const Cublas& cublas, Queue queue,
             Event& event)
    : watchers_(watchers), options_(options), cublas_(cublas), queue_(queue), event_(event) {}

bool Watch::Wait(int32_t& error) {
  const CUresult result = queue_.cuda.cuStreamSynchronize(queue_.stream);
  if (IsSticky(result)) error = result;
  return result == CUDA_SUCCESS;
}

void Watch::ReadIndirectArguments() {
  Call& call = event_.call;
  const auto readable = [&](Role role) {
    return call.pointers[role] && !IsOutOfBounds(call, role);
  };
  for (const auto& [role, scalar] :
       {std::pair{Role::alpha, &call.alpha}, {Role::beta, &call.beta}}) {
    if (call[Setting::pointer_mode] != pointer_mode::kDevice || !readable(role) ||
        !call.groups.empty())
      continue;
    const auto size = static_cast<uint8_t>(InfoOf(call[Setting::scale_type]).bits / 8);
    DownloadBytes(queue_, scalar->bytes.data(), call.pointers[role].address, size);
    scalar->size = size;
  }
  for (const Role role : kMatrixRoles) {
    const int64_t count = ShapeOf(call, role).batch;
    if (!IsPointerArray(call, role) || count <= 0 || count > kMaxArrayElements) continue;
    if (!call.pointers[role] || IsOutOfBounds(call.pointers[role], ExtentOf(call, role))) continue;
    Bounds bounds;
    std::vector<uint64_t> addresses(count);
    DownloadBytes(queue_, addresses.data(), call.pointers[role].address, count * 8);
    const int64_t bytes = ExtentOf(ShapeOf(call, role)).high;
    for (const uint64_t address : addresses)
      bounds.Probe(queue_.cuda, call.elements[role].emplace_back(Pointer{.address = address}),
                   bytes);
  }
}

void Watch::Snapshot() {
  const int64_t bytes = Operands::BytesFor(parts_);
  if (const std::optional<Role> role = FirstOutOfBounds(event_.call)) {
    why_no_operands_ = Format("{} is not all in GPU memory", InfoOf(*role).label);
  } else if (parts_.empty() || !std::ranges::all_of(parts_, [](const Call& part) {
               return WhyLayoutNotJudged(part).empty();
             })) {
    why_no_operands_ = "the arguments do not describe a product";
  } else if (snapshot_ =
                 watchers_.resources.BorrowHost(queue_.cuda, bytes, options_.operand_budget);
             !snapshot_) {
    why_no_operands_ = Format("they take {}, and the budget is {} (--operand-budget)",
                              RoundBytes(bytes), RoundBytes(options_.operand_budget));
  } else {
    try {
      operands_ = Operands(parts_, snapshot_->data());
      DownloadAll(queue_, parts_, operands_, false);
    } catch (const Error& error) {
      Wait(event_.observed.error_before);
      snapshot_.reset();
      why_no_operands_ = error.what();
    }
  }
}

void Watch::KeepC() {
  int64_t bytes = RoundUp(sizeof(CheckResults), kFullAlignment);
  for (const Call& part : parts_) {
    kept_c_.push_back(bytes);
    if (OverwritesC(part))
      bytes = Plus(bytes, RoundUp(PackedBytes(ShapeOf(part, Role::c)), kFullAlignment));
  }
  scratch_ = watchers_.resources.BorrowDevice(queue_.cuda, *context_, bytes);
  for (int64_t part = 0; part < std::ssize(parts_); ++part) {
    if (!OverwritesC(parts_[part])) continue;
    const CopyJob copy{.from = ViewsInPlace(parts_[part])[Role::c], .to = ProblemOf(part).c};
    kernels_->Launch(queue_, copy, 0, copy.size(), 0);
  }
}

Problem Watch::ProblemOf(int64_t part) const {
  const Call& call = parts_[part];
  if (kernels_ == nullptr) return MakeProblem(call, operands_.ViewsOf(parts_, part), Data::kReal);
  Views views = ViewsInPlace(call);
  if (scratch_ && OverwritesC(call)) {
    views[Role::c] = MakeView(call, Role::c, Packed(ShapeOf(call, Role::c)),
                              static_cast<char*>(scratch_->data()) + kept_c_[part]);
  }
  return MakeProblem(call, views, Data::kReal);
}

std::shared_ptr<const ScanPlan> Watch::PlanOnHost() const {
  auto plan = std::make_shared<ScanPlan>();
  for (int64_t part = 0; part < std::ssize(parts_); ++part) {
    plan->push_back({ScanOf(ProblemOf(part))});
    // The host's copy of C outlives the call.
    plan->back().job.p.in_place = false;
  }
  return plan;
}

void Watch::StartScan() {
  auto plan = kernels_ != nullptr ? watchers_.scan_plans.For(event_.call) : PlanOnHost();
  if (plan->empty()) return;
  scan_ = std::make_shared<CallScan>(
      CallScan{queue_, kernels_, std::move(plan), std::make_shared<Event>(event_)});
  ticket_ = scan_->BeforeCall(watchers_.nan, event_.observed.sequence, event_.observed.origin);
}

// With the GPU idle: reads what lies behind pointers, and keeps what the call will overwrite.
void Watch::PrepareWhileIdle(bool verifies, bool scans) {
  ReadIndirectArguments();
  parts_ = PartsOf(event_.call);
  const bool is_judgeable = (verifies || scans) && WhyNotJudged(parts_, Data::kReal).empty();
  const bool checks_on_host = kernels_ == nullptr;
  if (options_.operands || (is_judgeable && checks_on_host)) Snapshot();
  if (!is_judgeable || (checks_on_host && !snapshot_)) return;
  if (scans) StartScan();
  if (!verifies) return;
  for (Call& part : parts_) part.tf32_forced = ThisProcessForcesTf32();
  try {
    if (!checks_on_host) KeepC();
    judges_ = true;
  } catch (const CudaError&) {  // NOLINT(bugprone-empty-catch): counted as not judged.
  }
}

void Watch::Before() {
  const Call& call = event_.call;
  if (options_.verify) {
    signature_ = SignatureOf(call);
    turn_ = watchers_.verifier.Decide(signature_, options_.verify_budget);
  }
  const bool verifies = turn_ != Verifier::Turn::kSkip;
  const bool scans =
      options_.nan && watchers_.nan.active() && !InfoOf(call.matrices[Role::d].type).integer;
  const bool user_wants_waits = options_.sync || options_.operands;
  if (!verifies && !scans && !user_wants_waits) return;

  const RelaxedCapture relaxed(queue_.cuda);
  const double start = verifies ? Now() : 0;
  if (verifies || scans) {
    context_ = &watchers_.resources.Current(queue_.cuda);
    kernels_ = context_->kernels.get();
  }
  // A scan by the GPU is only queued. Everything else needs the GPU to have caught up.
  waits_ = user_wants_waits || verifies || kernels_ == nullptr;
  if (!waits_)
    StartScan();
  else if (Wait(event_.observed.error_before))
    PrepareWhileIdle(verifies, scans);
  if (verifies) seconds_ = Now() - start;
}

Judgement Watch::JudgeOutput() {
  const auto seed = static_cast<uint64_t>(event_.observed.sequence);
  if (kernels_ == nullptr)
    return JudgeOnHost(parts_, operands_, {.most_terms = kMostTermsOnHost, .lattice_seed = seed});
  DeviceExecutor executor(*kernels_, queue_, scratch_->begin());
  Judgement total;
  for (int64_t part = 0; part < std::ssize(parts_); ++part) {
    Judgement one =
        Judge(executor, ProblemOf(part), {.most_terms = kMostTermsOnDevice, .lattice_seed = seed});
    one.group = part;
    total.AddGroup(one);
  }
  return total;
}

std::optional<Incident> Watch::Examine() {
  if (snapshot_) DownloadAll(queue_, parts_, operands_, true);
  has_outputs_ = snapshot_ != nullptr;
  if (scan_) scan_->AfterCall(ticket_);
  if (scan_ && waits_) queue_.Wait();
  if (!judges_) return std::nullopt;
  const std::shared_ptr<Handles> handles = watchers_.resources.BorrowHandles(*context_, cublas_);
  Launcher launcher(cublas_, queue_, *handles);
  return watchers_.verifier.Confirm(launcher, kernels_, event_.call, signature_, JudgeOutput());
}

std::unique_ptr<Incident> Watch::After() {
  Observed& observed = event_.observed;
  if (observed.error_before != 0 || (!waits_ && !scan_)) return nullptr;
  const RelaxedCapture relaxed(queue_.cuda);
  const double start = waits_ ? Now() : 0;
  const bool healthy = !waits_ || Wait(observed.error_after);
  observed.synchronized = waits_ && (healthy || observed.error_after != 0);
  const bool ran = healthy && observed.status == status::kSuccess;
  std::optional<Incident> incident = ran ? Examine() : std::nullopt;
  scratch_.reset();
  if (turn_ != Verifier::Turn::kSkip && ran)
    watchers_.verifier.Account(turn_, seconds_ + Now() - start, judges_);
  return incident ? std::make_unique<Incident>(std::move(*incident)) : nullptr;
}

// Against the snapshot, which was taken before the call.
bool Watch::FactorsHaveChanged() const {
  const RelaxedCapture relaxed(queue_.cuda);
  return std::ranges::any_of(operands_.list(), [&](const OperandData& before) {
    const Call& part = parts_[before.part];
    if (!IsFactor(before.role) || OverwrittenInput(part)) return false;
    std::vector<char> bytes(before.bytes.size());
    OperandData after = before;
    after.bytes = bytes;
    try {
      Download(queue_, part, after);
      queue_.Wait();
    } catch (const CudaError&) {
      return false;
    }
    return !std::ranges::equal(bytes, before.bytes);
  });
}

void Watch::Attach(Incident& incident) const {
  if (!options_.operands) return;
  if (snapshot_) {
    incident.operands = &operands_;
    incident.inputs_changed = has_outputs_ && FactorsHaveChanged();
    // Such an output cannot be judged by the stored inputs.
    incident.with_outputs = has_outputs_ && !incident.inputs_changed;
  } else {
    incident.notes.push_back(
        Format("Its operands were left out: {}.",
               why_no_operands_.empty() ? "the GPU had already faulted" : why_no_operands_));
  }
}

}  // namespace gemmrepro
