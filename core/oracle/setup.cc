#include "core/oracle/setup.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/text.h"
#include "core/call/geometry.h"

namespace gemmrepro {
namespace {

constexpr std::array kScaleRoles = {Role::a_scale, Role::b_scale, Role::c_scale, Role::d_scale,
                                    Role::aux_scale};

// The layout of such scales is known only in part, so they are generated all alike.
bool NeedsUniformScale(const CallRecord& part, Role role) {
  const int64_t mode = ScaleModeOf(part, role);
  if (mode == scale_mode::kScalar) return false;
  return mode < scale_mode::kOuter || part.batch() > 1 || role > Role::b_scale;
}

bool VariableIs(const char* name, std::string_view value) {
  const char* text = std::getenv(name);
  return text != nullptr && text == value;
}

// The type that f32 inputs may be narrowed to on their way into the tensor cores.
void AllowInputConversion(const CallRecord& part, Tolerance& tolerance) {
  if (InfoOf(part.matrices[Role::a].type).real != type::kF32) return;
  const int64_t mode = part[Setting::math_mode] & ~math::kFullPrecisionReduction;
  const int64_t kind = part[Setting::compute_type];
  const bool old_tensor_op = mode == math::kTensorOp ||
                             (part[Setting::gemm_algo] >= 99 && part[Setting::gemm_algo] <= 115);
  if (kind == compute::kFastTF32 || mode == math::kTF32 || VariableIs("NVIDIA_TF32_OVERRIDE", "1"))
    tolerance.input = 0x1p-10;
  if (kind == compute::kFast16F || old_tensor_op) {
    tolerance.input = 0x1p-10;
    tolerance.input_floor = 0x1p-14;
  }
  if (kind == compute::kFast16BF) tolerance.input = 0x1p-7;
}

// How many times a partial sum may be rounded to the output's type.
double NarrowRoundings(const CallRecord& part) {
  const Algorithm& algorithm = part.algorithm;
  if (algorithm.present) {
    const bool narrow =
        (algorithm.config[Knob::reduction] & (reduction::kInPlace | reduction::kOutputType)) != 0;
    return narrow ? std::max(algorithm.config[Knob::split_k], 1) : 0;
  }
  if ((part[Setting::math_mode] & math::kFullPrecisionReduction) != 0) return 0;
  return static_cast<double>(std::clamp<int64_t>(part.k() / 16, 2, 64));
}

Tolerance ToleranceOf(const CallRecord& part) {
  const int accumulator = AccumulatorType(part[Setting::compute_type]);
  const int output = InfoOf(part.matrices[Role::d].type).real;
  const NumberFormat format = FormatOf(accumulator);
  Tolerance tolerance;
  // Tensor cores truncate, so an addition may lose a whole last place; in f64 the reference
  // itself loses as much again.
  tolerance.accumulate = UnitRoundoff(accumulator) * (accumulator == type::kF64 ? 4 : 2);
  tolerance.accumulate_bits = InfoOf(accumulator).precision - 1;
  tolerance.underflow = accumulator == type::kI32   ? 0
                        : accumulator == type::kF16 ? 0x1p-24
                                                    : PowerOfTwo(1 - format.bias);
  tolerance.scaling = 8 * UnitRoundoff(InfoOf(part[Setting::scale_type]).real);
  // Some kernels round the product to a narrow type before they add C, and again before the bias.
  const int staged = InfoOf(ShapeOf(part, Role::c).type).real;
  tolerance.staging = 2 * UnitRoundoff(staged);
  tolerance.staging_floor = PowerOfTwo(1 - FormatOf(staged).bias);
  tolerance.range = format.largest;
  AllowInputConversion(part, tolerance);
  if (IsFp8(part.matrices[Role::a].type)) {
    // FP8 tensor cores keep about 14 bits, and move to f32 every 128 terms unless told not to.
    tolerance.input = 0x1p-8;
    tolerance.accumulate_bits = 12;
    if (part[Setting::fast_accum] != 0) tolerance.accumulate = 0x1p-13;
  }
  if (const double roundings = NarrowRoundings(part);
      roundings > 0 && !IsFp8(output) && !InfoOf(output).integer) {
    tolerance.reduction =
        UnitRoundoff(output) * (part.algorithm.present ? roundings + 1 : 2 * std::sqrt(roundings));
    tolerance.range = std::min(tolerance.range, FormatOf(output).largest);
  }
  return tolerance;
}

std::string WhyTypesNotJudged(const CallRecord& part) {
  for (const auto& role : kRoles) {
    const Use use = UseOf(part, role.key);
    if (use != Use::kInput && use != Use::kOutput) continue;
    const Matrix shape = ShapeOf(part, role.key);
    const bool of_bytes =
        role.key > Role::d && (shape.type == type::kU8 || shape.type == type::kE8M0);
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
    const bool optional = role.key > Role::aux || role.key == Role::workspace ||
                          (role.key <= Role::b && part.k() == 0);
    if (!part.pointers[role.key] && !optional && IntendedUse(part, role.key) != Use::kUnused)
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
  for (const Role role : kScaleRoles) {
    if (!part.pointers[role]) continue;
    if (ScaleModeOf(part, role) > scale_mode::kBlock128 ||
        (data == Data::kReal && NeedsUniformScale(part, role))) {
      return Format("the oracle does not know the layout of {}", InfoOf(role).label);
    }
  }
  const bool fixed_point = part[Setting::compute_type] == compute::kEmulatedFixedPoint ||
                           (part[Setting::math_mode] & math::kFixedPoint) != 0;
  return fixed_point && data == Data::kReal
             ? "fixed-point emulation has no error bound for single elements"
             : "";
}

}  // namespace

View MakeView(const CallRecord& part, Role role, const Matrix& shape, void* base) {
  const TypeInfo info = InfoOf(shape.type);
  const Lines lines = LinesOf(shape);
  const int64_t element = info.bits / 8 / lines.planes;
  View view{.base = static_cast<char*>(base),
            .rows = shape.rows,
            .cols = shape.cols,
            .batches = lines.batches,
            .row_step = element,
            .col_step = lines.pitch,
            .batch_step = lines.stride,
            .imaginary = !info.complex       ? 0
                         : lines.planes == 2 ? lines.plane_offset
                                             : element / 2,
            .type = info.real,
            .indirect = shape.batch_mode != batch_mode::kStrided};
  if (shape.order == order::kRow) std::swap(view.row_step, view.col_step);
  if (shape.order > order::kRow) view.tiling = static_cast<int8_t>(shape.order);
  if (role > Role::d && shape.rows == 1) view.row_step = 0;  // A scalar serves every row.
  if (part.Transposed(role)) {
    std::swap(view.rows, view.cols);
    view.tiles_transposed = true;
    if (view.tiling == 0) std::swap(view.row_step, view.col_step);
    view.conjugate = part[role == Role::a ? Setting::transa : Setting::transb] == op::kC;
  }
  return view;
}

bool HoldsData(const CallRecord& part, Role role) {
  const Use use = UseOf(part, role);
  const bool is_scalar = (role == Role::alpha || role == Role::beta) &&
                         part[Setting::pointer_mode] == pointer_mode::kDevice;
  if (is_scalar && (role == Role::alpha ? part.alpha : part.beta).size != 0) return false;
  return use == Use::kInput || use == Use::kOutput;
}

bool OverwritesC(const CallRecord& part) { return InPlace(part) && HoldsData(part, Role::c); }

Views ViewsInPlace(const CallRecord& part) {
  Views views{};
  for (const auto& role : kRoles) {
    if (!HoldsData(part, role.key)) continue;
    views[role.key] = MakeView(part, role.key, ShapeOf(part, role.key),
                               reinterpret_cast<void*>(part.pointers[role.key].address));
  }
  return views;
}

bool IsWellFormed(const CallRecord& part) {
  if (part.m() < 0 || part.n() < 0 || part.k() < 0 || part.batch() < 0) return false;
  for (const Setting setting : {Setting::transa, Setting::transb}) {
    if (part[setting] < op::kN || part[setting] > op::kC) return false;
  }
  for (const Role role : kMatrixRoles) {
    const Matrix shape = ShapeOf(part, role);
    const bool broadcast = role == Role::c && shape.ld == 0;
    if (shape.present == 0 ||
        std::array{shape.rows, shape.cols} != part.ImpliedSize(role, part.m(), part.n(), part.k()))
      return false;
    if (shape.batch != part.batch() &&
        (shape.batch != 1 || shape.stride != 0 || shape.batch_mode != batch_mode::kStrided))
      return false;
    if (shape.ld < MinimumLd(shape) && !broadcast) return false;
    if (shape.order < 0 || shape.order > order::kCol32Tiled || shape.batch_mode < 0 ||
        shape.batch_mode > batch_mode::kPointerArray)
      return false;
  }
  for (const Role role : {Role::d, Role::aux, Role::bias}) {
    if (UseOf(part, role) != Use::kOutput) continue;
    const Matrix shape = ShapeOf(part, role);
    const bool empty = PackedBytes(shape) == 0;
    if (!empty && (MayOverlapItself(shape) || LinesOf(shape).batches != part.batch() ||
                   shape.ld < MinimumLd(shape)))
      return false;
  }
  return part[Setting::transc] == op::kN;
}

std::string WhyNotJudged(const Call& part, Data data) {
  if (!IsGemm(part.entry)) return "the call multiplies nothing";
  if (!IsWellFormed(part)) return "the arguments do not describe a product";
  std::string reason = WhyModesNotJudged(part, data);
  if (reason.empty()) reason = WhyTypesNotJudged(part);
  if (reason.empty()) reason = WhyMemoryNotJudged(part);
  return reason;
}

Problem MakeProblem(const CallRecord& part, const Views& views, Data data) {
  const auto scale = [&](Role role, int64_t outer) {
    const bool uniform = data == Data::kGenerated && NeedsUniformScale(part, role);
    return Scale{views[role],
                 uniform ? scale_mode::kScalar : static_cast<int>(ScaleModeOf(part, role)), outer,
                 (part.k() + 127) / 128};
  };
  const auto value = [&](const Scalar& scalar) {
    const Complex z = ScalarValue(scalar, part[Setting::scale_type]).value_or(Complex{});
    return Value{z.re, z.im};
  };
  Problem p{.m = part.m(),
            .n = part.n(),
            .k = part.k(),
            .batch = part.batch(),
            .a = views[Role::a],
            .b = views[Role::b],
            .c = views[Role::c],
            .d = views[Role::d],
            .bias = views[Role::bias],
            .aux = views[Role::aux],
            .amax = views[Role::d_amax],
            .aux_amax = views[Role::aux_amax],
            .alphas = views[Role::alpha],
            .betas = views[Role::beta],
            .alpha = value(part.alpha),
            .beta = value(part.beta),
            .a_scale = scale(Role::a_scale, part.m()),
            .b_scale = scale(Role::b_scale, part.n()),
            .c_scale = scale(Role::c_scale, 0),
            .d_scale = scale(Role::d_scale, 0),
            .aux_scale = scale(Role::aux_scale, 0),
            .epilogue = static_cast<int>(part[Setting::epilogue]),
            .in_place = InPlace(part),
            .tolerance = ToleranceOf(part)};
  if (!IsFp8(p.d.type)) p.d_scale = {};
  if (!IsFp8(p.aux.type)) p.aux_scale = {};
  if (!p.aux) p.aux_amax = {};
  return p;
}

}  // namespace gemmrepro
