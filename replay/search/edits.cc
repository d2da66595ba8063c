#include "replay/search/edits.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/call/geometry.h"
#include "proto/read/convert.h"

namespace gemmrepro {
namespace {

// Offsets between buffers, and the sizes of allocations, belong to the recorded shape.
void ForgetPlacement(Call& call) {
  const PerRole<Role> bases = AliasBases(call);
  const Call before = call;
  for (const auto& role : kRoles) {
    Pointer& pointer = call.pointers[role.key];
    const uint64_t base = before.pointers[bases[role.key]].address;
    pointer.available = 0;
    if (pointer && pointer.address != base)
      pointer.address = MadeUpAddress(role.key, pointer.address % 256);
  }
  if (InPlace(before)) call.pointers[Role::d] = call.pointers[Role::c];
  for (const Role role : kMatrixRoles) {
    if (std::ssize(call.elements[role]) > call.batch())
      call.elements[role].resize(std::max<int64_t>(call.batch(), 0));
    for (Pointer& element : call.elements[role]) element.available = 0;
  }
}

// Gives `now` a leading dimension and a stride in the manner of `was`. One that was too short
// stays as it is, or the new size would get the credit for mending it.
void Refit(const Matrix& was, Matrix& now) {
  if (was.ld == MinimumLd(was) || (was.ld > MinimumLd(was) && was.ld < MinimumLd(now)))
    now.ld = std::max<int64_t>(MinimumLd(now), 1);
  const auto footprint = [](const Matrix& x) { return Times(x.ld, LinesOf(x).count); };
  if (was.plane_offset != 0)
    now.plane_offset = RoundUp(Times(footprint(now), InfoOf(now.type).bits / 16), 256);
  const int64_t needed =
      was.plane_offset != 0 ? Plus(Times(footprint(now), 2), 256) : footprint(now);
  if (was.stride != 0 && (was.stride == footprint(was) || was.stride < needed)) now.stride = needed;
}

void RefitAll(const Call& was, Call& call) {
  for (const Role role : kMatrixRoles) Refit(was.matrices[role], call.matrices[role]);
  Settings& settings = call.settings;
  if (settings[Setting::aux_ld] != 0)
    settings[Setting::aux_ld] = std::max(settings[Setting::aux_ld], RoundUp(call.m(), 128));
  if (settings[Setting::aux_batch_stride] != 0)
    settings[Setting::aux_batch_stride] = Times(settings[Setting::aux_ld], call.n());
  for (const Setting stride : {Setting::bias_batch_stride, Setting::alpha_vector_batch_stride}) {
    if (settings[stride] != 0)
      settings[stride] = std::max(settings[stride], RoundUp(ShapeOf(call, Role::bias).rows, 8));
  }
}

}  // namespace

std::optional<Call> AsLtMatmul(const Call& call) {
  if (call.entry == Entry::cublasLtMatmul) return call;
  if (!HasShape(call.entry) || IsGrouped(FormOf(call.entry))) return std::nullopt;
  Call lt = call;
  lt.entry = Entry::cublasLtMatmul;
  for (const auto& setting : kSettings) {
    if (setting.owner > Owner::kEmulation) lt.settings[setting.key] = setting.fallback;
  }
  if (FormOf(call.entry) == Form::kLtHeuristic) {
    for (const Role role : {Role::a, Role::b, Role::c, Role::d, Role::alpha, Role::beta})
      lt.pointers[role] = {.address = MadeUpAddress(role)};
    lt.alpha = MakeScalar({1}, call[Setting::scale_type]);
    lt.beta = MakeScalar({0}, call[Setting::scale_type]);
    lt.workspace_bytes = call[Setting::max_workspace_bytes];
  } else {
    const int64_t kind = ModernComputeType(call[Setting::compute_type]);
    const bool tf32 = kind == compute::k32F &&
                      (call[Setting::math_mode] & ~math::kFullPrecisionReduction) == math::kTF32 &&
                      InfoOf(call.matrices[Role::a].type).real == type::kF32;
    lt.settings[Setting::compute_type] = tf32 ? compute::kFastTF32 : kind;
    if (!call.workspace_set) lt.workspace_bytes = kDefaultWorkspace;
  }
  lt.workspace_set = true;
  if (!lt.pointers[Role::workspace])
    lt.pointers[Role::workspace] = {.address = MadeUpAddress(Role::workspace)};
  return lt;
}

Size SizeOf(const Call& call) { return {call.m(), call.n(), call.k(), call.batch()}; }

Call Resized(const Call& call, Size size) {
  Call result = call;
  result.SetSize(size.m, size.n, size.k, size.batch);
  RefitAll(call, result);
  Call placed = call;
  ForgetPlacement(placed);
  result.pointers = placed.pointers;
  ForgetPlacement(result);
  return result;
}

Call WithLd(const Call& call, Role role, int64_t ld) {
  Call result = Unaliased(call);
  for (const Role which : kMatrixRoles) {
    if (which != role && !(InPlace(call) && role >= Role::c && which >= Role::c)) continue;
    Matrix& x = result.matrices[which];
    x.ld = ld;
    if (x.stride != 0) x.stride = Times(ld, LinesOf(x).count);
  }
  return result;
}

Call WithTransposes(const Call& call, int64_t transa, int64_t transb) {
  Call result = Unaliased(call);
  result.settings[Setting::transa] = transa;
  result.settings[Setting::transb] = transb;
  result.SetSize(call.m(), call.n(), call.k(), call.batch());
  RefitAll(call, result);
  return result;
}

Call WithOffset(const Call& call, Role role, uint64_t offset) {
  Call result = Unaliased(call);
  result.pointers[role].address = MadeUpAddress(role, offset);
  if (role <= Role::d) result.elements[role].clear();
  if (InPlace(call) && (role == Role::c || role == Role::d)) {
    result.pointers[Role::c] = result.pointers[Role::d] = result.pointers[role];
    result.elements[Role::c] = result.elements[Role::d] = {};
  }
  return result;
}

Call WithSetting(const Call& call, Setting setting, int64_t value) {
  Call result = call;
  result.settings[setting] = value;
  return result;
}

Call WithoutEpilogue(const Call& call) {
  Call result = call;
  for (const Setting setting : {Setting::epilogue, Setting::bias_type, Setting::bias_batch_stride,
                                Setting::aux_ld, Setting::aux_batch_stride, Setting::aux_type})
    result.settings[setting] = InfoOf(setting).fallback;
  for (const Role role : {Role::bias, Role::aux, Role::aux_scale, Role::aux_amax})
    result.pointers[role] = {};
  return result;
}

Call Unaliased(const Call& call) {
  Call result = call;
  for (const auto& role : kRoles) {
    Pointer& pointer = result.pointers[role.key];
    if (pointer)
      pointer = {.address = MadeUpAddress(role.key, pointer.address % 256),
                 .memory = pointer.memory};
  }
  if (InPlace(call)) result.pointers[Role::d] = result.pointers[Role::c];
  return result;
}

Call Pinned(const Call& call, const Config& config) {
  Call result = call;
  result.algorithm = {.config = config, .present = true};
  return result;
}

std::vector<Role> OwnMatrices(const Call& call) {
  if (!IsLt(call.entry) || InPlace(call)) return {Role::a, Role::b, Role::c};
  return {kMatrixRoles.begin(), kMatrixRoles.end()};
}

}  // namespace gemmrepro
