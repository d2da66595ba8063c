#include "replay/search/hunt/plainer.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/call/geometry.h"
#include "core/case/edits.h"

namespace gemmrepro {
namespace {

// The part of the padding of its lines that does not change their alignment.
int64_t AlignedPaddingOf(const Matrix& x) {
  const int unit = LineUnitOf(x.type);
  return (x.ld - MinimumLd(x)) / unit * unit;
}

// Gives each matrix the padding and the alignment of its lines that it had in `was`.
Case WithLinesAsIn(const Case& was, Case now) {
  for (const Role role : OwnMatrices(now.subject())) {
    const Matrix& old = was.call().matrices[role];
    const int unit = LineUnitOf(old.type);
    const int64_t least = MinimumLd(now.call().matrices[role]);
    const int64_t ld = least + (old.ld % unit - least % unit + unit) % unit + AlignedPaddingOf(old);
    if (old.ld > 0) now = WithLd(std::move(now), role, ld);
  }
  int64_t& bias_stride = now.subject().call.settings[Setting::bias_batch_stride];
  if (bias_stride % kLeastLineUnit == 0)
    bias_stride += was.call()[Setting::bias_batch_stride] % kLeastLineUnit;
  return now;
}

// It stays unlike the ld of the other of C and D, if it was.
Case WithAlignedLd(const Case& subject, Role role) {
  const PerMatrix<Matrix>& matrices = subject.call().matrices;
  const int unit = LineUnitOf(matrices[role].type);
  const int64_t ld = RoundUp(matrices[role].ld, unit);
  const bool meets_twin = !IsFactor(role) && ld == matrices[role == Role::c ? Role::d : Role::c].ld;
  return WithLd(subject, role, meets_twin ? ld + unit : ld);
}

std::optional<Case> WithoutSizeTrait(const Case& subject, Trait trait) {
  Size size = subject.call().size();
  const std::array sides = {&size.m, &size.n, &size.k};
  for (size_t i = 0; i < sides.size(); ++i) {
    int64_t& side = *sides[i];
    const int64_t whole = &side == &size.k ? WholeDepthOf(subject.call().algorithm) : kTileSide;
    if (trait == kLargeTraits[i]) side = side % whole + whole;
    if (trait == kRaggedTraits[i]) side = RoundUp(side, whole);
    if (trait == kOneTraits[i]) side += whole;
  }
  if (size == subject.call().size()) return std::nullopt;
  return WithLinesAsIn(subject, Resized(subject, size));
}

// Changes the layout of a matrix, and of a C that is D with it.
template <class Change>
Case WithLayout(Case subject, Role role, const Change& change) {
  Step& step = subject.subject();
  change(step.call.matrices[role]);
  if (role == Role::d && step.in_place()) step.call.matrices[Role::c] = step.call.matrices[role];
  return subject;
}

void PackBatches(Matrix& x) {
  const bool has_stride = x.batch > 1 && x.batch_mode == batch_mode::kStrided;
  x.stride =
      has_stride ? std::max(x.ld, MinimumLd(x)) * (x.order == order::kRow ? x.rows : x.cols) : 0;
}

std::optional<Case> WithoutLayoutTrait(const Case& subject, Trait trait) {
  for (const Role role : kMatrixRoles) {
    const Matrix& x = subject.call().matrices[role];
    if (trait == kPaddedTraits[role]) return WithLd(subject, role, x.ld - AlignedPaddingOf(x));
    if (trait == kUnalignedLdTraits[role]) return WithAlignedLd(subject, role);
    if (trait == kMisalignedTraits[role]) return WithMisalignment(subject, role, 0);
    if (trait == kGapTraits[role]) return WithLayout(subject, role, PackBatches);
  }
  return std::nullopt;
}

Case InColumns(const Case& subject, std::initializer_list<Role> roles) {
  Case changed = subject;
  for (const Role role : roles) {
    Matrix& x = changed.subject().call.matrices[role];
    x.order = order::kCol;
    if (x.ld > 0) x.ld = x.rows;
    if (x.stride > 0) PackBatches(x);
  }
  return WithLinesAsIn(subject, std::move(changed));
}

Case WithoutEpilogueBits(Case subject, int bits) {
  const int64_t left = subject.call()[Setting::epilogue] & ~bits;
  if (FindWord(Vocabulary::kEpilogue, left) == nullptr) return WithoutEpilogue(std::move(subject));
  Step& step = subject.subject();
  step.call.settings[Setting::epilogue] = left;
  for (const Role role : {Role::bias, Role::aux}) {
    if (!IsRequired(step.call, role)) step.operands[role] = {};
  }
  return subject;
}

Case WithDefaults(Case subject, std::initializer_list<Setting> settings,
                  std::initializer_list<Role> dropped = {}) {
  for (const Setting setting : settings)
    subject.subject().call.settings[setting] = InfoOf(setting).fallback;
  for (const Role role : dropped) subject.subject().operands[role] = {};
  return subject;
}

Case WithPointerMode(const Case& subject, int mode) {
  return WithSetting(WithKnownScalars(subject), Setting::pointer_mode, mode);
}

// For the traits that take a line or two of the call.
void Remove(Trait trait, Step& step) {
  CallSpec& call = step.call;
  Config& config = call.algorithm.config;
  switch (trait) {
    case Trait::kReadsC:
      call.beta = MakeScalar({0}, call[Setting::scale_type]);
      if (call[Setting::pointer_mode] == pointer_mode::kVectors)
        call.settings[Setting::pointer_mode] = pointer_mode::kAlphaVectorBetaZero;
      break;
    case Trait::kAlpha:
      call.alpha = MakeScalar({1}, call[Setting::scale_type]);
      break;
    case Trait::kSeparateC:
      call.matrices[Role::c] = call.matrices[Role::d];
      step.operands[Role::c] = step.operands[Role::d];
      break;
    case Trait::kStridesDiffer:
      call.matrices[Role::c].stride = call.matrices[Role::d].stride =
          std::max(call.matrices[Role::c].stride, call.matrices[Role::d].stride);
      break;
    case Trait::kSplitK:
      config[Knob::split_k] = 1;
      config[Knob::reduction] = reduction::kNone;
      break;
    case Trait::kNarrowReduction:
      config[Knob::reduction] = reduction::kComputeType;
      break;
    case Trait::kConjugate:
      for (const Setting setting : {Setting::transa, Setting::transb}) {
        if (call[setting] == op::kC) call.settings[setting] = op::kT;
      }
      break;
    case Trait::kPointerArrays:
      step.elements = {};
      for (Matrix& x : call.matrices) {
        x.batch_mode = batch_mode::kStrided;
        PackBatches(x);
      }
      break;
    default:
      break;
  }
}

}  // namespace

Case WithoutTrait(Case subject, Trait trait) {
  using enum Trait;
  if (std::optional<Case> resized = WithoutSizeTrait(subject, trait)) return *resized;
  if (std::optional<Case> moved = WithoutLayoutTrait(subject, trait)) return *moved;
  const CallSpec& call = subject.call();
  switch (trait) {
    case kTransposedA:
    case kTransposedB:
      return WithLinesAsIn(
          subject, WithTransposed(subject, trait == kTransposedA ? Role::a : Role::b, false));
    case kBatch:
      return Resized(subject, {call.m(), call.n(), call.k(), 1});
    case kDeviceScalars:
      return WithPointerMode(subject, pointer_mode::kHost);
    case kAlphaVector:
      return WithPointerMode(subject, pointer_mode::kDevice);
    case kLdsDiffer:
      return WithLd(subject, Role::c, call.matrices[Role::d].ld);
    case kRowsOfA:
      return InColumns(subject, {Role::a});
    case kRowsOfB:
      return InColumns(subject, {Role::b});
    case kRowsOfD:
      return InColumns(subject, {Role::c, Role::d});
    case kBroadcastA:
      return WithLayout(subject, Role::a, PackBatches);
    case kBroadcastB:
      return WithLayout(subject, Role::b, PackBatches);
    case kBroadcastC:
      return WithLayout(subject, Role::c, PackBatches);
    case kZeroLdc:
      return WithLayout(subject, Role::c, [&](Matrix& c) {
        c.ld = call.matrices[Role::d].ld + LineUnitOf(c.type);
        if (c.stride > 0) PackBatches(c);
      });
    case kSmTarget:
      return WithDefaults(subject, {Setting::sm_count_target});
    case kHandleMode:
      return WithDefaults(subject, {Setting::math_mode, Setting::atomics_mode, Setting::gemm_algo});
    case kFastAccumulation:
      return WithDefaults(subject, {Setting::fast_accum});
    case kScales:
      return WithDefaults(subject, {Setting::a_scale_mode, Setting::b_scale_mode},
                          {Role::a_scale, Role::b_scale, Role::c_scale, Role::d_scale});
    case kScaleVectors:
      return WithDefaults(subject, {Setting::a_scale_mode, Setting::b_scale_mode});
    case kAmax:
      return WithDefaults(subject, {}, {Role::d_amax, Role::aux_amax});
    case kBiasPerBatch:
      return WithDefaults(subject, {Setting::bias_batch_stride});
    case kUnalignedBiasStride:
      return WithSetting(subject, Setting::bias_batch_stride,
                         RoundUp(call[Setting::bias_batch_stride], kLeastLineUnit));
    case kBias:
      return WithoutEpilogueBits(subject, epilogue::kBias);
    case kRelu:
    case kGelu:
      return WithoutEpilogueBits(subject, epilogue::kRelu | epilogue::kGelu | epilogue::kAux);
    case kAuxOutput:
      return WithoutEpilogueBits(subject, epilogue::kAux);
    case kBiasGradient:
      return WithoutEpilogueBits(subject, epilogue::kBiasGrad);
    case kActivationGradient:
    case kFactorGradient:
      return WithoutEpilogue(subject);
    default:
      Remove(trait, subject.subject());
      return subject;
  }
}

}  // namespace gemmrepro
