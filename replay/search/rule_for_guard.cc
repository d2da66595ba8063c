#include "replay/search/rule_for_guard.h"

#include <algorithm>

#include "core/base/error.h"
#include "proto/read/convert.h"

namespace gemmrepro {
namespace {

std::string FilterFor(const Call& call) {
  std::string text = Format("type={}, m={}, n={}, k={}", TypeName(call.matrices[Role::a].type),
                            call.m(), call.n(), call.k());
  if (call.batch() != 1) text += Format(", batch={}", call.batch());
  for (const Role role : kMatrixRoles) {
    const Matrix& matrix = call.matrices[role];
    if (matrix.present != 0 && matrix.ld >= 0 && (role != Role::d || IsLt(call.entry)))
      text += Format(", {}={}", LdName(call, role), matrix.ld);
  }
  return text;
}

// To those that NVIDIA gives for a known bug.
void WidenVersions(const Bisected& found, int version, GuardRule& rule) {
  if (found.known_bug == nullptr) return;
  for (const KnownBug::Versions& range : found.known_bug->affected) {
    if (version < range.first || version >= range.fixed) continue;
    if (range.first > 0) rule.first_version = range.first;
    if (range.fixed != INT32_MAX) rule.last_version = range.fixed - 1;
  }
}

// The kernel alone, or else the very configuration.
GuardRule::Pattern PatternAround(const Config& failing, const Config& passing) {
  GuardRule::Pattern pattern;
  pattern[Knob::id] = {failing[Knob::id]};
  if (failing[Knob::id] != passing[Knob::id]) return pattern;
  for (const auto& knob : kKnobs) {
    if (failing[knob.key] != passing[knob.key]) pattern[knob.key] = {failing[knob.key]};
  }
  return pattern;
}

// For the call at every batch size.
GuardRule RuleForSameBits(const Bisected& found, const Call& call, const Config& config) {
  GuardRule rule = RuleForRelease(GpuOf(found.measured.environment(), 0).compute_capability(),
                                  found.cublas_version);
  rule.calls =
      Format("type={}, trans={}, m={}, k={}, lda={}{}", TypeName(call.matrices[Role::a].type),
             TransposesOf(call), call.m(), call.k(), call.matrices[Role::a].ld,
             call.batch() > 1 ? Format(", n={}", call.n()) : ", batch=1");
  rule.prefer = config;
  rule.is_only_choice = true;
  return rule;
}

}  // namespace

GuardRule RuleForRelease(int capability, int cublas_version) {
  constexpr int kPatches = CublasVersion(0, 1);
  const int first = cublas_version / kPatches * kPatches;
  return {.capability = capability, .first_version = first, .last_version = first + kPatches - 1};
}

GuardRule RuleForGuard(const Bisected& found, const Call& call) {
  const pb::Findings& measured = found.measured;
  if (found.invariance) {
    for (const InvariantCure& cure : found.invariance->cures) {
      if (const auto* pinned = std::get_if<change::UseAlgorithm>(&cure.change))
        return RuleForSameBits(found, call, pinned->config);
    }
    if (found.invariance->measured.intervals_size() > 1)
      throw Error(
          "the call does not fail here, and no one algorithm was seen to keep a row's bits");
  }
  if (!Failed(measured.baseline())) throw Error("the call does not fail here");
  if (!found.passing_algorithm || !IsGemm(call.entry))
    throw Error(
        "no algorithm was seen to cure the call, and a rule can only choose among algorithms");
  GuardRule rule =
      RuleForRelease(GpuOf(measured.environment(), 0).compute_capability(), found.cublas_version);
  rule.calls = FilterFor(call);
  rule.prefer = found.passing_algorithm;
  WidenVersions(found, found.cublas_version, rule);
  for (const Clause& clause : found.rule ? found.rule->clauses : std::vector<Clause>()) {
    GuardRule::Pattern& pattern = rule.avoid.emplace_back();
    for (const Condition& condition : clause.conditions)
      pattern[condition.knob].assign(condition.values.begin(), condition.values.end());
  }
  // A search that ran out of time may have left a rule that is too wide, or too narrow.
  if (rule.Avoids(*rule.prefer)) rule.avoid.clear();
  std::optional<Config> own;
  if (call.algorithm.present) own = call.algorithm.config;
  if (measured.baseline().has_algorithm())
    own = ToAlgorithm(measured.baseline().algorithm()).config;
  if (own && own != rule.prefer && !rule.Avoids(*own))
    rule.avoid.push_back(PatternAround(*own, *rule.prefer));
  if (rule.avoid.empty())
    throw Error(
        "no algorithm was seen to be the trigger, and a rule can only choose among algorithms");
  return rule;
}

}  // namespace gemmrepro
