#include "replay/search/hunt/random_call.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/call/geometry.h"
#include "core/case/builder.h"
#include "replay/search/hunt/random_sizes.h"
#include "replay/search/hunt/random_types.h"

namespace gemmrepro {
namespace {

// Most calls get only a few oddities. The fastest kernels take no others, and a kernel that is
// offered for a nearly plain call is the likeliest to have overlooked one.
class CallDrawer {
 public:
  CallDrawer(Dice& dice, int64_t largest_side, int sms)
      : dice_(dice),
        largest_side_(largest_side),
        sms_(sms),
        oddness_(dice.OneOf({4, 10, 10, 30})) {}

  Case Draw() {
    call_.entry = RandomEntry(dice_);
    DrawTypes();
    DrawTransposes();
    DrawScalars();
    if (IsGrouped(FormOf(call_.entry))) {
      DrawGroups();
    } else {
      DrawSize();
      DrawMatrices();
    }
    if (IsLt(call_.entry)) {
      DrawEpilogue();
      DrawScales();
    } else {
      DrawHandleModes();
    }
    DrawWorkspace();
    if (IsOdd()) call_.settings[Setting::sm_count_target] = dice_.Between(1, std::max(sms_, 1));
    return CallBuilder(std::move(made_)).Build();
  }

 private:
  bool IsOdd() { return dice_.Percent(oddness_); }
  int input() const { return call_.matrices[Role::a].type; }
  bool has_arrays() const { return call_.matrices[Role::d].batch_mode != batch_mode::kStrided; }
  // These have kernels only for aligned calls in the layout TN.
  bool is_strict() const { return IsFp8(input()) || (input() == type::kI8 && IsLt(call_.entry)); }
  void Give(Role role, int misalignment = 0) {
    step_.operands[role] = made_.Add({.misalignment = misalignment});
  }

  void DrawTypes() {
    const CallTypes types = RandomTypes(dice_, call_.entry);
    call_.matrices = {{Matrix{.type = types.a}, Matrix{.type = types.b}, Matrix{.type = types.c},
                       Matrix{.type = types.d}}};
    const bool takes_arrays =
        IsLt(call_.entry) ? dice_.Percent(4) : TakesArrays(FormOf(call_.entry));
    for (Matrix& matrix : call_.matrices) {
      matrix.present = 1;
      if (takes_arrays) matrix.batch_mode = batch_mode::kPointerArray;
    }
    call_.settings[Setting::compute_type] = types.compute;
    call_.settings[Setting::scale_type] = types.scale;
  }

  int RandomOperation() {
    return static_cast<int>(dice_.Below(InfoOf(input()).complex ? op::kC + 1 : op::kT + 1));
  }

  void DrawTransposes() {
    const bool is_free = !is_strict() || IsOdd();
    call_.settings[Setting::transa] = is_free ? RandomOperation() : op::kT;
    call_.settings[Setting::transb] = is_free ? RandomOperation() : op::kN;
  }

  Scalar RandomScalar(double usual) {
    const int64_t type = call_[Setting::scale_type];
    Complex value{usual};
    if (IsOdd() && !InfoOf(type).integer)
      value = {dice_.OneOf({-1.0, 2.0, 0.5}), InfoOf(type).complex ? 1.0 : 0.0};
    return MakeScalar(value, type);
  }

  void DrawScalars() {
    using namespace pointer_mode;
    if (IsOdd() && !IsGrouped(FormOf(call_.entry))) {
      call_.settings[Setting::pointer_mode] =
          IsLt(call_.entry) ? dice_.OneOf({kDevice, kDevice, kVectors, kAlphaVectorBetaZero,
                                           kAlphaVectorBetaHost})
                            : kDevice;
    }
    call_.alpha = RandomScalar(1);
    call_.beta = RandomScalar(dice_.OneOf({0.0, 1.0}));
    const int64_t mode = call_[Setting::pointer_mode];
    if (HasAlphaVector(mode)) call_.alpha = {};
    if (IsOneOf(mode, kVectors, kAlphaVectorBetaZero)) call_.beta = {};
  }

  int64_t RandomGrain() {
    return is_strict() || dice_.Percent(50) ? ElementsPerVector(input()) : 1;
  }

  void DrawSize() {
    const bool is_batched =
        IsLt(call_.entry) ? has_arrays() || dice_.Percent(25) : !IsUnbatched(FormOf(call_.entry));
    const Size size = RandomSize(dice_, largest_side_, RandomGrain(), is_batched);
    call_.SetSize(size.m, size.n, size.k, size.batch);
  }

  // A few elements, so that every alignment comes up.
  int64_t RandomShift() { return dice_.OneOf({1, 2, 3, 4, 8, 16, 64}); }

  int64_t RandomLd(int64_t least, int type) {
    const int64_t aligned = RoundUp(least, ElementsPerVector(type));
    if (IsOdd()) return dice_.OneOf({least, aligned}) + RandomShift();
    return aligns_lines_ ? aligned : least;
  }

  void DrawLayout(Role role) {
    Matrix& x = call_.matrices[role];
    x.ld = RandomLd(MinimumLd(x), x.type);
    int64_t elements = x.ld * (x.order == order::kRow ? x.rows : x.cols);
    const int part_bytes = InfoOf(InfoOf(x.type).real).bits / 8;
    if (IsOneOf(input(), type::kC16, type::kCBF16)) {
      x.plane_offset = RoundUp(elements * part_bytes, kFullAlignment);
      elements = 2 * x.plane_offset / part_bytes;
    }
    if (x.batch > 1 && !has_arrays()) x.stride = elements + (IsOdd() ? RandomShift() : 0);
    if (role != Role::d && IsOdd()) x.stride = 0;
    const int element_bytes = InfoOf(x.type).bits / 8;
    Give(role, IsOdd() && !has_arrays() ? Misalignment(RandomShift() * element_bytes) : 0);
  }

  void DrawMatrices() {
    PerMatrix<Matrix>& matrices = call_.matrices;
    for (const Role role : {Role::a, Role::b, Role::d}) {
      if (IsLt(call_.entry) && IsOdd()) matrices[role].order = order::kRow;
      DrawLayout(role);
    }
    const bool can_be_d = matrices[Role::c].type == matrices[Role::d].type;
    if (!IsLt(call_.entry) || (can_be_d && dice_.Percent(40))) {
      matrices[Role::c] = matrices[Role::d];
      step_.operands[Role::c] = step_.operands[Role::d];
      return;
    }
    matrices[Role::c].order = matrices[Role::d].order;
    DrawLayout(Role::c);
    if (IsOdd() && dice_.Percent(30)) matrices[Role::c].ld = 0;
  }

  void DrawGroups() {
    constexpr int64_t kLargestInGroup = 256;
    const int64_t grain = RandomGrain();
    int64_t products = 0;
    for (int64_t left = dice_.Between(1, 4); left > 0; --left) {
      const Size size = RandomSize(dice_, std::min(largest_side_, kLargestInGroup), grain, false);
      Group group{.m = size.m, .n = size.n, .k = size.k, .size = dice_.Between(1, 3)};
      group.transa = RandomOperation();
      group.transb = RandomOperation();
      group.lda = RandomLd(group.transa == op::kN ? size.m : size.k, input());
      group.ldb = RandomLd(group.transb == op::kN ? size.k : size.n, input());
      group.ldc = RandomLd(size.m, call_.matrices[Role::d].type);
      group.alpha = RandomScalar(1);
      group.beta = RandomScalar(dice_.OneOf({0.0, 1.0}));
      products += group.size;
      step_.groups.push_back(group);
    }
    call_.group_count = std::ssize(step_.groups);
    call_.settings[Setting::transa] = call_.settings[Setting::transb] = op::kN;
    call_.alpha = call_.beta = {};
    call_.SetSize(0, 0, 0, products);
    for (const Role role : {Role::a, Role::b, Role::c}) Give(role);
    step_.operands[Role::d] = step_.operands[Role::c];
  }

  void DrawAux() {
    Give(Role::aux);
    const bool is_mask = (call_[Setting::epilogue] & (epilogue::kRelu | epilogue::kDRelu)) != 0;
    const int64_t multiple = is_mask ? epilogue::kMaskLdMultiple : epilogue::kAuxLdMultiple;
    const int64_t ld = RoundUp(call_.m(), multiple) + (IsOdd() ? multiple : 0);
    call_.settings[Setting::aux_ld] = ld;
    if (call_.batch() > 1)
      call_.settings[Setting::aux_batch_stride] = ld * call_.n() + (IsOdd() ? multiple : 0);
    if (!is_mask && IsFp8(call_.matrices[Role::d].type))
      call_.settings[Setting::aux_type] = call_.matrices[Role::c].type;
  }

  void DrawEpilogue() {
    if (dice_.Percent(60)) return;
    const std::span<const Word> all = WordsOf(Vocabulary::kEpilogue);
    call_.settings[Setting::epilogue] =
        dice_.Percent(20) ? epilogue::kBias : all[dice_.Below(std::ssize(all))].value;
    // The manual does not say how an integer output is rounded beside further outputs.
    if (input() == type::kI8 && IsRequired(call_, Role::aux))
      call_.settings[Setting::epilogue] = epilogue::kNone;
    if (IsRequired(call_, Role::aux)) DrawAux();
    const Use use = IntendedUse(call_, Role::bias);
    if (use == Use::kUnused) return;
    Give(Role::bias);
    if (call_.batch() > 1 && (use == Use::kOutput || dice_.Percent(50))) {
      const Matrix bias = ShapeOf(call_, Role::bias);
      call_.settings[Setting::bias_batch_stride] = RandomLd(bias.rows, bias.type);
    }
  }

  // C gets no scale: no GPU takes a C of FP8.
  void DrawScales() {
    using namespace scale_mode;
    if (!IsFp8(input())) return;
    call_.settings[Setting::fast_accum] = dice_.Below(2);
    if (dice_.Percent(70)) {
      Give(Role::a_scale);
      Give(Role::b_scale);
      const auto [a, b] = dice_.Percent(70)
                              ? std::pair{kScalar, kScalar}
                              : dice_.OneOf<std::pair<int, int>>({{kOuter, kOuter},
                                                                  {kOuter, kOuter},
                                                                  {kVec128, kVec128},
                                                                  {kVec128, kBlock128},
                                                                  {kBlock128, kVec128},
                                                                  {kVec32, kVec32}});
      call_.settings[Setting::a_scale_mode] = a;
      call_.settings[Setting::b_scale_mode] = b;
    }
    for (const Role role : {Role::d_scale, Role::d_amax}) {
      if (IsFp8(call_.matrices[Role::d].type) && dice_.Percent(60)) Give(role);
    }
  }

  void DrawHandleModes() {
    if (IsOdd()) {
      call_.settings[Setting::math_mode] =
          dice_.OneOf({math::kTF32, math::kTF32, math::kPedantic, math::kTensorOp,
                       math::kFullPrecisionReduction});
    }
    if (IsOdd()) call_.settings[Setting::atomics_mode] = 1;
    const bool takes_algo =
        IsOneOf(FormOf(call_.entry), Form::kEx, Form::kArrayEx, Form::kStridedEx);
    if (takes_algo && IsOdd())
      call_.settings[Setting::gemm_algo] =
          dice_.OneOf({0, gemm_algo::kDefaultTensorOp}) + dice_.Below(3);
  }

  void DrawWorkspace() {
    call_.workspace_set = IsLt(call_.entry) || dice_.Percent(50);
    if (!call_.workspace_set) return;
    call_.workspace_bytes = dice_.Percent(20)
                                ? dice_.OfAnyScale(kMiB)
                                : dice_.OneOf({int64_t{0}, kMiB, 4 * kMiB, 32 * kMiB, 32 * kMiB});
  }

  Dice& dice_;
  int64_t largest_side_;
  int sms_;
  int oddness_;  // The chance of each oddity, in percent.
  bool aligns_lines_ = dice_.Percent(65);
  Case made_{.steps = {Step{}}};
  Step& step_ = made_.subject();
  CallSpec& call_ = step_.call;
};

}  // namespace

Case RandomCall(Dice& dice, int64_t largest_side, int sms) {
  return CallDrawer(dice, largest_side, sms).Draw();
}

}  // namespace gemmrepro
