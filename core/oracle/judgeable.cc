#include "core/oracle/judgeable.h"

#include "core/base/text.h"
#include "core/call/number.h"
#include "core/call/placement.h"
#include "core/rules/validity.h"

namespace gemmrepro {
namespace {

// The oracle reads whole lines, and needs each element of an output at an address of its own.
bool CanAddress(const CallRecord& part, Role role) {
  const bool is_output = UseOf(part, role) == Use::kOutput;
  if (!IsMatrix(role) && !is_output) return true;
  const Matrix shape = ShapeOf(part, role);
  if (!IsOneOf(shape.batch_mode, batch_mode::kStrided, batch_mode::kPointerArray)) return false;
  const bool is_broadcast = role == Role::c && shape.ld == 0;
  if (shape.ld < MinimumLd(shape) && !is_broadcast) return false;
  if (!is_output || PackedBytes(shape) == 0) return true;
  return !MayOverlapItself(shape) && LinesOf(shape).batches == part.batch();
}

std::string WhyTypesNotJudged(const CallRecord& part) {
  for (const auto& role : kRoles) {
    const Use use = UseOf(part, role.key);
    if (use != Use::kInput && use != Use::kOutput) continue;
    const Matrix shape = ShapeOf(part, role.key);
    const bool of_bytes =
        !IsMatrix(role.key) && (shape.type == type::kU8 || shape.type == type::kE8M0);
    if (InfoOf(shape.type).precision == 0 && !of_bytes)
      return Format("the oracle cannot read {} of type {}", role.label, TypeName(shape.type));
    if (part.pointers[role.key].address % FormatOf(InfoOf(shape.type).real).bytes != 0)
      return Format("{} is not aligned to its type", role.label);
  }
  if (AccumulatorType(part[Setting::compute_type]) < 0 ||
      InfoOf(part[Setting::scale_type]).precision == 0)
    return "the oracle does not know the compute or scale type";
  return "";
}

std::string WhyMemoryNotJudged(const Call& part) {
  for (const auto& role : kRoles) {
    const bool adds_nothing = IsFactor(role.key) && part.k() == 0;
    if (!part.pointers[role.key] && IsRequired(part, role.key) && !adds_nothing)
      return Format("{} is a null pointer", role.label);
  }
  if (const std::optional<Role> role = OverwrittenInput(part))
    return Format("the output may overwrite {}", InfoOf(*role).label);
  if (const std::optional<Role> role = FirstOutOfBounds(part))
    return Format("{} is not all in GPU memory", InfoOf(*role).label);
  return "";
}

std::string WhyModesNotJudged(const CallRecord& part, Data data) {
  if (FindWord(Vocabulary::kEpilogue, part[Setting::epilogue]) == nullptr)
    return "the oracle does not know the epilogue";
  if (FindWord(Vocabulary::kPointerMode, part[Setting::pointer_mode]) == nullptr)
    return "the oracle does not know the pointer mode";
  if (part[Setting::fill_mode] != InfoOf(Setting::fill_mode).fallback)
    return "only a triangle of the output is written";
  if (part[Setting::alpha_batch_stride] != 0 || part[Setting::beta_batch_stride] != 0)
    return "alpha and beta differ between batches";
  if (part.pointers[Role::d_out_scale]) return "the output is block-scaled";
  if (part.pointers[Role::aux_scale] && (part[Setting::epilogue] & epilogue::kDGelu) != 0)
    return "the auxiliary input is scaled";
  for (const auto& info : kRoles) {
    const Role role = info.key;
    if (!IsScale(role) || !part.pointers[role]) continue;
    if (!scale_mode::IsKnown(ScaleModeOf(part, role)) ||
        (data == Data::kReal && NeedsUniformScale(part, role))) {
      return Format("the oracle does not know the layout of {}", InfoOf(role).label);
    }
  }
  return UsesFixedPoint(part) && data == Data::kReal
             ? "fixed-point emulation has no error bound for single elements"
             : "";
}

}  // namespace

bool NeedsUniformScale(const CallRecord& part, Role role) {
  const int64_t mode = ScaleModeOf(part, role);
  if (mode == scale_mode::kScalar) return false;
  return !scale_mode::IsOfHopper(mode) || part.batch() > 1 ||
         !IsOneOf(role, Role::a_scale, Role::b_scale);
}

std::string WhyLayoutNotJudged(const Call& part) {
  if (!DescribesProduct(part)) return "the arguments do not describe a product";
  for (const Role role : {Role::a, Role::b, Role::c, Role::d, Role::aux, Role::bias}) {
    if (!CanAddress(part, role))
      return Format("the oracle cannot tell the elements of {} apart", ShownAs(part, role).label);
  }
  return "";
}

std::string WhyNotJudged(const Call& part, Data data) {
  if (!IsGemm(part.entry)) return "the call multiplies nothing";
  std::string reason = WhyLayoutNotJudged(part);
  if (reason.empty()) reason = WhyModesNotJudged(part, data);
  if (reason.empty()) reason = WhyTypesNotJudged(part);
  if (reason.empty()) reason = WhyMemoryNotJudged(part);
  return reason;
}

}  // namespace gemmrepro
