#include "replay/search/hunt/kinds.h"

#include <algorithm>

#include "proto/read/convert.h"
#include "proto/read/queries.h"

namespace gemmrepro {
namespace {

int RoleNumber(const std::string& name) {
  return static_cast<int>(FindRole(name).value_or(Role::d));
}

bool AreNested(Traits a, Traits b) { return a.HasAll(b) || b.HasAll(a); }

// Which sizes a bug needs, and whether it needs a split, varies with the algorithm and the type.
Traits TellingNeeds(const pb::Sign& sign) {
  const Traits needs = Traits{sign.needs()}.WithoutSizes();
  const Traits of_arguments =
      needs - Traits::Only(Trait::kSplitK) - Traits::Only(Trait::kNarrowReduction);
  return of_arguments.empty() ? needs : of_arguments;
}

bool SameTrigger(const pb::Sign& a, const pb::Sign& b) {
  const Traits of_a{a.needs()};
  const Traits of_b{b.needs()};
  if (a.algorithm() == b.algorithm() && AreNested(of_a, of_b)) return true;
  const Traits telling_a = TellingNeeds(a);
  const Traits telling_b = TellingNeeds(b);
  if (telling_a.empty() && telling_b.empty()) {
    return (of_a == of_b && !of_a.empty()) ||
           (a.input_type() == b.input_type() && AreNested(of_a, of_b));
  }
  if (telling_a.empty() || telling_b.empty()) return false;
  const bool each_may_need_both = (of_a | Traits{a.untested()}).HasAll(telling_b) &&
                                  (of_b | Traits{b.untested()}).HasAll(telling_a);
  return each_may_need_both ||
         (telling_a.Last() == telling_b.Last() && AreNested(telling_a, telling_b));
}

Traits WithoutSpareRoom(Traits traits) {
  for (const Role role : kMatrixRoles)
    traits = traits - Traits::Only(kPaddedTraits[role]) - Traits::Only(kGapTraits[role]);
  return traits;
}

// A stray access may spoil a result or fault, as the room in its operands decides. So where both
// need the same otherwise, and of the same algorithm, the manner does not matter.
bool ShowOneBug(const pb::Sign& a, const pb::Sign& b) {
  if (a.manner() == b.manner()) return SameTrigger(a, b);
  const Traits needs = WithoutSpareRoom(TellingNeeds(a));
  return a.algorithm() == b.algorithm() && !needs.empty() &&
         needs == WithoutSpareRoom(TellingNeeds(b));
}

// Chance decides what such a failure seems to need.
bool IsErratic(const pb::Kind& kind) {
  return kind.is_flaky() && TellingNeeds(kind.signs(0)).empty();
}

// Its algorithm is not known, or it needs nothing but sizes.
bool IsVague(const pb::Sign& sign) {
  return sign.algorithm() == kAnyValue || Traits{sign.needs()}.WithoutSizes().empty();
}

}  // namespace

pb::Manner MannerOf(const pb::Outcome& failure) {
  pb::Manner manner;
  manner.set_result(failure.result());
  switch (failure.result()) {
    case pb::RESULT_WRONG_RESULT:
    case pb::RESULT_NON_FINITE:
      manner.set_result(pb::RESULT_WRONG_RESULT);
      manner.set_detail(RoleNumber(failure.judgement().output()));
      break;
    case pb::RESULT_OVERRUN:
      manner.set_detail(RoleNumber(failure.operand()));
      break;
    case pb::RESULT_BAD_STATUS:
      manner.set_detail(failure.status());
      break;
    case pb::RESULT_DEVICE_FAULT:
      manner.set_detail(failure.cuda_error());
      break;
    default:
      manner.set_detail(failure.signal());
  }
  return manner;
}

bool operator==(const pb::Manner& a, const pb::Manner& b) {
  return a.result() == b.result() && a.detail() == b.detail();
}

bool IsFinding(const pb::Outcome& outcome) {
  return Failed(outcome) && !IsRefusal(outcome) && outcome.result() != pb::RESULT_INVALID;
}

bool SameManner(const pb::Outcome& outcome, const pb::Outcome& failure) {
  return Failed(outcome) && MannerOf(outcome) == MannerOf(failure);
}

bool IsFatal(const pb::Manner& manner) {
  return IsOneOf(manner.result(), pb::RESULT_CRASH, pb::RESULT_HANG) ||
         (manner.result() == pb::RESULT_DEVICE_FAULT && IsSticky(manner.detail()));
}

bool SameKind(const pb::Kind& a, const pb::Kind& b) {
  if (a.is_of_one_gpu() || b.is_of_one_gpu()) return false;
  if (a.is_unconfirmed() != b.is_unconfirmed() || a.is_isolated() != b.is_isolated() ||
      a.known_bug() != b.known_bug())
    return false;
  if (IsErratic(a) && IsErratic(b) && a.signs(0).manner() == b.signs(0).manner()) return true;
  if (!a.known_bug().empty()) return true;
  return std::ranges::any_of(a.signs(), [&](const pb::Sign& x) {
    return std::ranges::any_of(b.signs(), [&](const pb::Sign& y) { return ShowOneBug(x, y); });
  });
}

void Absorb(const pb::Kind& other, pb::Kind& kind) {
  for (const pb::Sign& sign : other.signs()) {
    const auto same = std::ranges::find_if(*kind.mutable_signs(), [&](const pb::Sign& x) {
      return x.manner() == sign.manner() && x.needs() == sign.needs() &&
             x.algorithm() == sign.algorithm() && x.input_type() == sign.input_type();
    });
    if (same == kind.mutable_signs()->end())
      *kind.add_signs() = sign;
    else
      same->set_untested(same->untested() & sign.untested());
  }
  kind.set_failures(kind.failures() + other.failures());
  kind.set_is_flaky(kind.is_flaky() || other.is_flaky());
  kind.set_passes(kind.passes() + other.passes());
}

bool AbsorbIfKnown(const pb::Kind& found, pb::HuntState& state) {
  auto& kinds = *state.mutable_kinds();
  const auto same = std::ranges::find_if(kinds, [&](const auto& x) { return SameKind(x, found); });
  if (same != kinds.end()) Absorb(found, *same);
  return same != kinds.end();
}

Traits CommonNeeds(const pb::Kind& kind) {
  Traits common{kind.signs().empty() ? 0 : kind.signs(0).needs()};
  for (const pb::Sign& sign : kind.signs()) {
    if (sign.algorithm() != kAnyValue) common.bits &= sign.needs();
  }
  return common;
}

// A trigger among the arguments that two algorithms share is taken to hold for all. Sizes alone say
// too little for that.
Region RegionOf(const pb::Kind& kind, const pb::Sign& sign) {
  if (IsVague(sign)) return CoreOf(sign);
  const bool is_shared = std::ranges::any_of(kind.signs(), [&](const pb::Sign& x) {
    return x.needs() == sign.needs() && !IsOneOf(x.algorithm(), sign.algorithm(), kAnyValue);
  });
  return {Traits{sign.needs()}, is_shared ? kAnyValue : sign.algorithm()};
}

Region CoreOf(const pb::Sign& sign) {
  return {Traits{sign.needs() | sign.untested()}, sign.algorithm(),
          IsVague(sign) ? sign.input_type() : kAnyValue, sign.algorithm() == kAnyValue};
}

}  // namespace gemmrepro
