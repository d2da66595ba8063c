#include "replay/diagnose/known_bugs.h"

#include <google/protobuf/text_format.h>

#include <algorithm>
#include <map>

#include "core/base/arithmetic.h"
#include "core/base/error.h"
#include "core/call/geometry.h"

namespace gemmrepro {
namespace {

using CallNumbers = std::map<std::string, int64_t, std::less<>>;

const pb::KnownBugs& AllBugs() {
  static const pb::KnownBugs kBugs = [] {
    pb::KnownBugs bugs;
    const char* text =
#include "replay/diagnose/known_bugs.inc"
        ;
    if (!google::protobuf::TextFormat::ParseFromString(text, &bugs))
      throw Error("the list of known bugs is malformed");
    return bugs;
  }();
  return kBugs;
}

bool Affects(const pb::KnownBugs::Bug& bug, int version, int capability) {
  const bool on_gpu =
      bug.architectures().empty() || std::ranges::count(bug.architectures(), capability / 10) > 0;
  return on_gpu && std::ranges::any_of(bug.affected(), [&](const auto& range) {
           return version >= range.first() && (range.fixed() == 0 || version < range.fixed());
         });
}

// A fact that is not known is absent, and then no bug that needs it fits.
CallNumbers NumbersOf(const Call& call, const pb::Outcome& outcome) {
  CallNumbers facts = {{"is_cublaslt", IsLt(call.entry)},
                       {"a_type", call.matrices[Role::a].type},
                       {"d_type", call.matrices[Role::d].type},
                       {"a_order", call.matrices[Role::a].order},
                       {"fixed_point", UsesFixedPoint(call)},
                       {"batch", call.batch()},
                       {"n", call.n()},
                       {"ldc", ShapeOf(call, Role::c).ld},
                       {"output_elements", Times(call.m(), call.n())},
                       {"reads_c", UseOf(call, Role::c) == Use::kInput},
                       {"has_c_scale", call.pointers[Role::c_scale].address != 0},
                       {"status", outcome.status()},
                       {"cuda_error", outcome.cuda_error()}};
  for (const Matrix& x : call.matrices)
    facts["largest_ld_bytes"] = std::max(facts["largest_ld_bytes"], LinesOf(x).pitch);
  int64_t& alignment = facts["scalar_scale_alignment"] = 256;
  for (const Role role : {Role::a_scale, Role::b_scale, Role::c_scale, Role::d_scale}) {
    if (ScaleModeOf(call, role) == scale_mode::kScalar)
      alignment = std::min<int64_t>(alignment, AlignmentOf(call.pointers[role].address));
  }
  if (outcome.has_algorithm()) {
    facts["algorithm"] = outcome.algorithm().id();
    const int splits = std::max(outcome.algorithm().split_k(), 1);
    facts["k_modulo_split_k"] = call.k() % splits;
    // Stages go by such names as "64x3" and "64xauto", which begin with their depth in k.
    const std::string stages = NameOf(Vocabulary::kStages, outcome.algorithm().stages());
    const int64_t depth = ParseInteger(stages.substr(0, stages.find('x'))).value_or(0);
    if (Contains(stages, "x") && depth > 0) facts["split_modulo_stage"] = call.k() / splits % depth;
  }
  return facts;
}

bool Holds(const pb::KnownBugs::Fact& fact, const CallNumbers& facts) {
  if (fact.has_otherwise() && Holds(fact.otherwise(), facts)) return true;
  const auto found = facts.find(fact.name());
  if (found == facts.end()) return false;
  const int64_t value = found->second;
  return (!fact.has_least() || value >= fact.least()) &&
         (!fact.has_most() || value <= fact.most()) &&
         (fact.one_of().empty() || std::ranges::count(fact.one_of(), value) > 0);
}

}  // namespace

std::vector<pb::KnownBug> KnownBugsOf(int version, int capability) {
  std::vector<pb::KnownBug> bugs;
  for (const auto& bug : AllBugs().bugs()) {
    if (Affects(bug, version, capability)) bugs.push_back(bug.name());
  }
  return bugs;
}

std::optional<pb::KnownBug> MatchKnownBug(const Call& call, const pb::Outcome& outcome, int version,
                                          int capability) {
  for (const auto& bug : AllBugs().bugs()) {
    const auto fits = [&](const Call& part) {
      const CallNumbers facts = NumbersOf(part, outcome);
      return std::ranges::all_of(bug.facts(), [&](const auto& fact) { return Holds(fact, facts); });
    };
    if (std::ranges::count(bug.results(), outcome.result()) > 0 &&
        Affects(bug, version, capability) && AnyPart(call, fits))
      return bug.name();
  }
  return std::nullopt;
}

}  // namespace gemmrepro
