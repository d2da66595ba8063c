#include "replay/search/minimize.h"

#include <algorithm>

#include "core/base/clock.h"
#include "core/call/geometry.h"
#include "core/oracle/passes.h"
#include "proto/read/convert.h"
#include "replay/diagnose/argument_rules.h"
#include "replay/report/phrases.h"
#include "replay/search/edits.h"
#include "proto/read/stored_operands.h"

namespace gemmrepro {
namespace {

// Any call can be made to be refused: a refusal is the same one only for the same broken rules.
std::vector<std::string> BrokenRules(const Call& call) {
  std::vector<std::string> arguments;
  for (const pb::Violation& violation : CheckArguments(call, 0))
    arguments.push_back(violation.argument());
  if (const std::optional<Role> role = FirstOutOfBounds(call))
    arguments.emplace_back(InfoOf(*role).label);
  return arguments;
}

class Minimizer {
 public:
  Minimizer(Experiment& experiment, const Confirmation& seen, double budget)
      : experiment_(experiment),
        call_(experiment.call()),
        last_(seen.outcome),
        runs_to_pass_(seen.runs_to_pass),
        rules_(BrokenRules(call_)),
        deadline_(Now() + budget) {
    if (!StillFails(call_)) experiment.AlwaysThorough();
  }

  void Run() {
    if (experiment_.uses_stored_data()) {
      experiment_.UseStoredData(false);
      experiment_.UseStoredData(!StillFails(call_));
    }
    if (experiment_.has_stored_data())
      changes.emplace_back(experiment_.uses_stored_data()
                               ? "kept the stored inputs, cropped: generated data does not fail"
                               : "dropped the stored operands: generated data fails too");
    if (!HasShape(call_.entry)) return;
    PickGroup();
    Simplify();
    Pin();
    const Call from = call_;
    if (call_.groups.empty())
      Shrink(
          SizeOf(from), [&](Size size) { return StillFails(Resized(from, size)); },
          [&] { return Stopped(); });
    Simplify();
  }

  const Call& call() const { return call_; }
  const pb::Outcome& last() const { return last_; }
  std::vector<std::string> changes;

 private:
  bool Stopped() const { return Now() > deadline_ || experiment_.lab().Interrupted(); }

  // Adopts the candidate if it fails in the same way.
  bool StillFails(const Call& candidate) {
    if (BrokenRules(candidate) != rules_) return false;
    const pb::Outcome outcome =
        experiment_.TryToFail(candidate, {.observe = true, .pinned = pinned_}, runs_to_pass_);
    const bool same_algorithm = !last_.has_algorithm() || !outcome.has_algorithm() ||
                                outcome.algorithm().id() == last_.algorithm().id();
    if (!SameFailure(last_, outcome) || !same_algorithm) return false;
    call_ = candidate;
    last_ = outcome;
    return true;
  }

  void Attempt(const Call& candidate, const std::string& change) {
    if (ToMessage(candidate).SerializeAsString() != ToMessage(call_).SerializeAsString() &&
        !Stopped() && StillFails(candidate))
      changes.push_back(change);
  }

  void PickGroup() {
    for (size_t i = 0;
         call_.groups.size() > 1 && i < call_.groups.size() && !experiment_.uses_stored_data();
         ++i) {
      Call one = call_;
      one.groups = {call_.groups[i]};
      one.group_count = 1;
      one.elements = {};
      one.SetSize(0, 0, 0, one.groups[0].size);
      Attempt(one, Format("kept only group {}", i));
    }
  }

  // The heuristic picks other algorithms for smaller shapes, and the failure would vanish with
  // them.
  void Pin() {
    const std::optional<Call> lt = AsLtMatmul(call_);
    if (!lt || !last_.has_algorithm() || last_.result() == pb::RESULT_BAD_STATUS) return;
    const bool was_named = call_.algorithm.present;
    pinned_ = ToAlgorithm(last_.algorithm()).config;
    if (!StillFails(Pinned(*lt, *pinned_)))
      pinned_.reset();
    else if (!was_named)
      changes.push_back(Format("pinned the algorithm that ran ({}), through cublasLtMatmul",
                               AlgorithmText(last_.algorithm())));
  }

  void Simplify() {
    Call plain = call_;
    plain.in_graph_capture = false;
    Attempt(plain, "left out the graph capture");
    Attempt(WithoutEpilogue(call_), "left out the epilogue");
    if (AliasBases(call_) != AliasBases(Unaliased(call_)))
      Attempt(Unaliased(call_), "gave each buffer memory of its own");
    for (const auto& role : kRoles) {
      if (call_.pointers[role.key].address % 256 != 0)
        Attempt(WithOffset(call_, role.key, 0), Format("aligned {}", role.label));
    }
    for (const Role role : call_.groups.empty() ? OwnMatrices(call_) : std::vector<Role>()) {
      const int64_t least = std::max<int64_t>(MinimumLd(call_.matrices[role]), 1);
      if (call_.matrices[role].ld > least)
        Attempt(WithLd(call_, role, least),
                Format("removed the padding of {}", InfoOf(role).label));
    }
    if (call_.groups.empty() && call_[Setting::pointer_mode] <= pointer_mode::kDevice &&
        IsGemm(call_.entry)) {
      plain = WithSetting(call_, Setting::pointer_mode, pointer_mode::kHost);
      plain.alpha = MakeScalar({1}, call_[Setting::scale_type]);
      plain.beta = MakeScalar({0}, call_[Setting::scale_type]);
      plain.pointers[Role::alpha].memory = plain.pointers[Role::beta].memory = Memory::kUnknown;
      Attempt(plain, "set alpha to 1 and beta to 0, on the host");
    }
    for (const Setting setting : {Setting::sm_count_target, Setting::math_mode,
                                  Setting::atomics_mode, Setting::gemm_algo, Setting::fast_accum}) {
      Attempt(WithSetting(call_, setting, InfoOf(setting).fallback),
              Format("left {} at its default", InfoOf(setting).name));
    }
  }

  Experiment& experiment_;
  Call call_;
  pb::Outcome last_;
  int runs_to_pass_;
  std::vector<std::string> rules_;
  std::optional<Config> pinned_;
  double deadline_;
};

}  // namespace

Minimized Minimize(Experiment& experiment, const Confirmation& seen, double budget_seconds) {
  Minimizer minimizer(experiment, seen, budget_seconds);
  minimizer.Run();
  Call call = minimizer.call();
  const pb::Outcome& last = minimizer.last();
  if (call.algorithm.present && last.has_algorithm())
    call.algorithm = ToAlgorithm(last.algorithm());
  if (call.algorithm.present && last.workspace_needed() > call.workspace_bytes) {
    call.workspace_bytes = RoundUp(last.workspace_needed(), 256) + 256;
    call.pointers[Role::workspace] = {.address = MadeUpAddress(Role::workspace)};
  }
  if (experiment.uses_stored_data()) call = WithKnownScalars(call);

  pb::Manifest manifest;
  manifest.set_writer(GEMMREPRO_VERSION);
  manifest.set_source(pb::SOURCE_MINIMIZED);
  *manifest.mutable_environment() = experiment.lab().Hello().environment();
  pb::Event& event = *manifest.add_events();
  *event.mutable_call() = ToMessage(call);
  pb::Observation& observed = *event.mutable_observed();
  observed.set_cublas_version(experiment.lab().Hello().cublas_version());
  observed.set_device(manifest.environment().gpus(0).ordinal());
  observed.set_synchronized(true);
  observed.set_in_flight(last.result() == pb::RESULT_CRASH || last.result() == pb::RESULT_HANG);
  if (!observed.in_flight()) observed.set_status(last.status());
  observed.set_error_after(IsSticky(last.cuda_error()) ? last.cuda_error() : 0);
  if (last.has_judgement()) *observed.mutable_judgement() = last.judgement();
  manifest.mutable_process()->set_signal(last.signal());
  constexpr std::array kTriggers = {pb::TRIGGER_STATUS,        pb::TRIGGER_NO_ALGORITHM,
                                    pb::TRIGGER_WRONG_RESULT,  pb::TRIGGER_NON_FINITE_OUTPUT,
                                    pb::TRIGGER_WRONG_RESULT,  pb::TRIGGER_DEVICE_FAULT,
                                    pb::TRIGGER_PROCESS_DEATH, pb::TRIGGER_HANG};
  manifest.set_trigger(kTriggers.at(last.result() - pb::RESULT_BAD_STATUS));
  if (!experiment.uses_stored_data()) return {Bundle::Make(manifest), minimizer.changes};

  StoredOperands stored(experiment.bundle());
  const Operands* inputs = stored.InputsFor(call);
  if (inputs == nullptr) throw Error("the stored operands do not fit the smaller call");
  std::vector<Operand> kept = inputs->list();
  std::erase_if(kept, [](const Operand& operand) { return operand.output; });
  return {Bundle::Make(manifest, kept), minimizer.changes};
}

}  // namespace gemmrepro
