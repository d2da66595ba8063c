// The other axes, one at a time.
#include <algorithm>
#include <filesystem>

#include "core/base/text.h"
#include "core/cuda/cublas.h"
#include "replay/search/edits.h"
#include "replay/search/logic/intervals.h"
#include "replay/search/variations.h"

namespace gemmrepro {
namespace {

void AddProbe(Bisection& bisection, const Remedy& remedy, const pb::Outcome& outcome) {
  if (outcome.result() == pb::RESULT_PASSED && !remedy.paste.empty())
    bisection.remedies.push_back(remedy);
  pb::Probe& probe = *bisection.findings.add_probes();
  probe.set_axis(remedy.axis);
  probe.set_change(remedy.change);
  *probe.mutable_outcome() = Abridged(outcome);
}

// Narrows the gap between a failing value and a passing one, if the answer is not obvious already.
void FindBoundary(Bisection& bisection, const std::string& argument, Edge edge, int64_t step,
                  const std::function<Call(int64_t)>& with) {
  edge = FindEdge(edge.failing, edge.passing, step, [&](int64_t value) -> std::optional<bool> {
    if (bisection.Stopped()) return std::nullopt;
    const pb::Outcome outcome = bisection.Try(with(value), bisection.AsRecorded());
    if (outcome.result() == pb::RESULT_PASSED || SameFailure(bisection.baseline(), outcome))
      return IsFailure(outcome);
    return std::nullopt;
  });
  pb::Boundary& boundary = *bisection.findings.add_boundaries();
  boundary.set_argument(argument);
  boundary.set_failing(edge.failing);
  boundary.set_passing(edge.passing);
}

void FindLdBoundary(Bisection& bisection, const Call& passing) {
  const Call& call = bisection.call();
  std::vector<Role> changed = OwnMatrices(call);
  std::erase_if(changed,
                [&](Role role) { return passing.matrices[role].ld == call.matrices[role].ld; });
  if (changed.size() != 1) return;
  const Role role = changed[0];
  const Edge edge{call.matrices[role].ld, passing.matrices[role].ld};
  const int64_t step = LdStep(call.matrices[role]);
  if (edge.failing - edge.passing > step)
    FindBoundary(bisection, LdName(call, role), edge, step,
                 [&](int64_t ld) { return WithLd(call, role, ld); });
}

// Where no neighbour passes, the size may be past a threshold.
void FindSizeBoundaries(Bisection& bisection) {
  const Call& call = bisection.call();
  const auto cures = [](const pb::Probe& x) {
    return (x.axis() == "size" || x.axis() == "leading_dimension" || x.axis() == "alignment") &&
           x.outcome().result() == pb::RESULT_PASSED;
  };
  if (!call.groups.empty() || std::ranges::any_of(bisection.findings.probes(), cures)) return;
  for (const auto& [name, member] : {std::pair{"m", &Size::m}, {"n", &Size::n}, {"k", &Size::k}}) {
    const auto with = [&, member = member](int64_t value) {
      Size size = SizeOf(call);
      size.*member = value;
      return Resized(call, size);
    };
    const int64_t now = SizeOf(call).*member;
    const int64_t small = 16 + now % 16;
    if (now <= 2 * small || bisection.Stopped() ||
        bisection.Try(with(small), bisection.AsRecorded()).result() != pb::RESULT_PASSED)
      continue;
    FindBoundary(bisection, name, {now, small}, 16, with);
  }
}

}  // namespace

void ProbeLibraries(Bisection& bisection) {
  for (const auto& make : bisection.options.other_libraries) {
    if (bisection.experiment.lab().Interrupted()) return;
    const std::unique_ptr<Lab> lab = make();
    const pb::Hello& hello = lab->Hello();
    if (!hello.no_gpu().empty()) {
      bisection.findings.add_not_tried("another cuBLAS, because " + hello.no_gpu());
      continue;
    }
    Experiment there = bisection.experiment.In(*lab);
    const std::vector<pb::Outcome> outcomes =
        there.Repeat(bisection.call(), {.thorough = true, .timed = true}, bisection.runs_to_pass);
    const auto failed = std::ranges::find_if(outcomes, IsFailure);
    const std::string version = VersionText(hello.cublas_version());
    const int major = hello.cublas_version() / 10000;
    AddProbe(bisection,
             {.effort = 3,
              .axis = "library",
              .change = "cuBLAS " + version,
              .paste = Format("pip install 'nvidia-cublas{}=={}.*'",
                              major >= 13 ? "" : Format("-cu{}", major), version),
              .measured_elsewhere = true,
              .seconds_per_call = outcomes[0].seconds_per_call()},
             failed != outcomes.end() ? *failed : outcomes[0]);
  }
}

void ProbeAxes(Bisection& bisection) {
  ProbeLibraries(bisection);
  if (!HasShape(bisection.call().entry)) return;
  std::vector<std::string> skipped;
  for (const Remedy& remedy : VariationsOf(bisection)) {
    if (remedy.combined && std::ranges::count(bisection.remedies, remedy.axis, &Remedy::axis) > 0)
      continue;
    if (bisection.Stopped()) {
      if (std::ranges::count(skipped, remedy.axis) == 0) skipped.push_back(remedy.axis);
      continue;
    }
    const pb::Outcome outcome = bisection.Try(remedy.call, remedy.options);
    // A pinned algorithm that does not suit the changed call says nothing about the change.
    if (outcome.fidelity() == pb::FIDELITY_SUBSTITUTED &&
        bisection.baseline().fidelity() != pb::FIDELITY_SUBSTITUTED)
      continue;
    AddProbe(bisection, remedy, outcome);
    if (remedy.axis == "leading_dimension" && outcome.result() == pb::RESULT_PASSED)
      FindLdBoundary(bisection, remedy.call);
  }
  FindSizeBoundaries(bisection);
  if (!skipped.empty())
    bisection.findings.add_not_tried(
        Format("some changes of {}, for lack of time (--budget)", Enumerate(skipped)));
}

}  // namespace gemmrepro
