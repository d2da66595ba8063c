#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/error.h"
#include "core/call/geometry.h"
#include "core/oracle/passes.h"
#include "replay/exchange/export/exports.h"
#include "replay/exchange/export/source_text.h"

namespace gemmrepro {
namespace {

// PyTorch's matrices are row-major, so it asks cuBLAS for D by computing D.T = B.T @ A.T.
constexpr std::string_view kScript = R"({environment}import sys

import torch

if not torch.cuda.is_available():
    print("CANNOT TELL: PyTorch sees no GPU")
    sys.exit(125)
{settings}batch, m, n, k = {batch}, {m}, {n}, {k}  # As cuBLAS sees them: x is its B, and w its A.
period = {period}  # w is this sparse, so that every sum is exact.


def on_gpu(values, dtype, strides, offset):
    size = offset + 1 + sum((s - 1) * step for s, step in zip(values.shape, strides))
    view = torch.empty(size, dtype=dtype, device="cuda").as_strided(values.shape, strides, offset)
    return view.copy_(values.to(dtype))


def signs(*shape):
    return torch.randint(0, 2, shape, dtype=torch.float64) * 2 - 1


torch.manual_seed(0)
for phase in range(0, period, m):  # Together, these reach every index of k.
    inner = signs(k)
    kept = (torch.arange(k)[:, None] - torch.arange(m) - phase) % period == 0
    x0 = signs(batch, n, 1) * inner * torch.randint(1, {largest} + 1, (batch, n, k)){imaginary}
    w0 = signs(batch, 1, m) * inner[:, None] * kept{imaginary}
    x = on_gpu(x0, torch.{b_type}, {b_layout}){index}
    w = on_gpu(w0, torch.{a_type}, {a_layout}){index}
    want = x0 @ w0
{product}    wrong = ~((got.cpu().to(want.dtype) - want).abs() <= {tolerance})
    if wrong.any():
        first = tuple(wrong.nonzero()[0].tolist())
        print(f"FAIL: {{wrong.sum()}} of {{wrong.numel()}} elements are wrong")
        print(f"{{first}} is {{got.reshape(want.shape)[first].item()}}, and should be {{want[first]}}")
        sys.exit(1)
print("PASS")
)";

std::string_view TorchDtype(int64_t id) {
  switch (id) {
    case type::kF32:
      return "float32";
    case type::kF64:
      return "float64";
    case type::kF16:
      return "float16";
    case type::kBF16:
      return "bfloat16";
    case type::kC32:
      return "complex64";
    case type::kC64:
      return "complex128";
    case type::kI8:
      return "int8";
    case type::kI32:
      return "int32";
    case type::kE4M3:
      return "float8_e4m3fn";
    case type::kE5M2:
      return "float8_e5m2";
    default:
      throw Error("PyTorch cannot express a product of type {}; use --to cuda", TypeName(id));
  }
}

class ScriptWriter {
 public:
  ScriptWriter(const Call& call, std::vector<std::string>& caveats)
      : call_(call), caveats_(caveats) {
    pass_ = ExactPass(call);
  }

  std::string Write() {
    const std::string product = Product();
    NoteWhatIsLost();
    const std::string a_layout = Layout(Role::a);
    const std::string b_layout = Layout(Role::b);
    const std::string environment = Environment();
    const std::string settings = Settings();
    const int64_t batch = Batched() ? call_.batch() : 1;
    const std::string_view a_type = TorchDtype(Type(Role::a));
    const std::string_view b_type = TorchDtype(Type(Role::b));
    const int largest = InfoOf(Type(Role::a)).complex ? 2 : pass_.largest_b;
    return Format(
        fmt::runtime(kScript), fmt::arg("environment", environment), fmt::arg("settings", settings),
        fmt::arg("batch", batch), fmt::arg("m", call_.m()), fmt::arg("n", call_.n()),
        fmt::arg("k", call_.k()), fmt::arg("period", pass_.period), fmt::arg("largest", largest),
        fmt::arg("imaginary", InfoOf(Type(Role::a)).complex ? " * (1 + 1j)" : ""),
        fmt::arg("a_type", a_type), fmt::arg("b_type", b_type), fmt::arg("a_layout", a_layout),
        fmt::arg("b_layout", b_layout), fmt::arg("index", Batched() ? "" : "[0]"),
        fmt::arg("product", product), fmt::arg("tolerance", Has(epilogue::kGelu) ? "0.15" : "0"));
  }

 private:
  int Type(Role role) const { return call_.matrices[role].type; }
  bool Has(int bits) const { return (call_[Setting::epilogue] & bits) != 0; }
  bool Quantised() const { return IsFp8(Type(Role::a)) || Type(Role::a) == type::kI8; }
  bool Batched() const { return call_.batch() > 1 && !Quantised(); }
  double Real(const Scalar& x) const {
    return ScalarValue(x, call_[Setting::scale_type]).value_or(Complex{}).re;
  }

  void Lose(bool lost, std::string_view what) {
    if (lost) caveats_.push_back(Format("PyTorch cannot express {}", what));
  }

  // The strides and offset of the transposed operand.
  std::string Layout(Role role) {
    const Matrix& x = call_.matrices[role];
    const Matrix dense{
        .rows = x.rows, .cols = x.cols, .order = x.order == order::kRow ? x.order : order::kCol};
    const int64_t ld =
        order::IsTiled(x.order) ? MinimumLd(dense) : std::max(x.ld, MinimumLd(dense));
    const int64_t whole = Times(ld, x.order == order::kRow ? x.rows : x.cols);
    const bool keeps = !Batched() || (x.batch_mode == 0 && x.stride > 0 && !MayOverlapItself(x));
    Lose(ld != x.ld, Format("the leading dimension of {}", InfoOf(role).label));
    if (!keeps)
      caveats_.push_back(Format("the batches of {} follow one another here", InfoOf(role).label));
    const bool swapped = call_.Transposed(role) != (x.order == order::kRow);
    return Format(
        "({}, {}, {}), {}", Batched() && keeps ? x.stride : whole, swapped ? 1 : ld,
        swapped ? ld : 1,
        Misalignment(call_.pointers[role].address) / std::max(InfoOf(x.type).bits / 8, 1));
  }

  std::string Product() {
    const std::string_view out = TorchDtype(Type(Role::d));
    const bool widens = Type(Role::d) != Type(Role::a) && !Quantised();
    const bool biased = IntendedUse(call_, Role::bias) == Use::kInput && !Batched() && !widens &&
                        Type(Role::a) != type::kI8;
    const bool activated = biased && Has(epilogue::kRelu | epilogue::kGelu) && !Quantised();
    const bool scaled = (Real(pass_.alpha) != 1 || Real(pass_.beta) != 0);
    const bool adds = scaled && !biased && !widens && !Quantised();
    const int expressed = epilogue::kNone | (biased ? epilogue::kBias : 0) |
                          (activated ? epilogue::kRelu | epilogue::kGelu : 0);
    Lose(Has(~expressed),
         "all of the epilogue " + NameOf(Vocabulary::kEpilogue, call_[Setting::epilogue]));
    Lose(scaled && !adds, "alpha and beta in this kind of product");
    std::vector<std::string> lines;
    if (biased)
      lines = {
          "bias0 = signs(m)",
          Format("bias = bias0.to(torch.{}).cuda()", TorchDtype(ShapeOf(call_, Role::bias).type)),
          "want = want + bias0"};
    if (IsFp8(Type(Role::a))) {
      const bool by_row = call_[Setting::a_scale_mode] == scale_mode::kOuter;
      lines.push_back(
          Format(R"(scales = torch.ones({}, device="cuda"), torch.ones({}, device="cuda"))",
                 by_row ? "n, 1" : "()", by_row ? "1, m" : "()"));
      lines.push_back(Format(
          "got = torch._scaled_mm(x, w, *scales, {}out_dtype=torch.{}, use_fast_accum={})",
          biased ? "bias=bias, " : "", out, call_[Setting::fast_accum] != 0 ? "True" : "False"));
    } else if (Quantised()) {
      Lose(Type(Role::d) != type::kI32, "this output type with int8 inputs");
      lines.emplace_back("got = torch._int_mm(x, w)");
    } else if (activated) {
      lines.emplace_back(Has(epilogue::kGelu) ? "want = torch.nn.functional.gelu(want)"
                                              : "want = want.relu()");
      lines.push_back(Format("got = torch._addmm_activation(bias, x, w, use_gelu={})",
                             Has(epilogue::kGelu) ? "True" : "False"));
    } else if (biased) {
      lines.emplace_back("got = torch.addmm(bias, x, w)");
    } else if (adds) {
      lines = {"c0 = signs(batch, n, m)",
               Format("c = c0.to(torch.{}).cuda(){}", out, Batched() ? "" : "[0]"),
               Format("want = {} * want + {} * c0", Real(pass_.alpha), Real(pass_.beta)),
               Format("got = torch.{}(c, x, w, alpha={}, beta={})", Batched() ? "baddbmm" : "addmm",
                      Real(pass_.alpha), Real(pass_.beta))};
    } else {
      lines.push_back(Format("got = torch.{}(x, w{})", Batched() ? "bmm" : "mm",
                             widens ? Format(", out_dtype=torch.{}", out) : ""));
    }
    return Format("    {}\n", Join(lines, "\n    "));
  }

  std::string Environment() const {
    if (IsLt(call_.entry) || !call_.workspace_set || call_.workspace_bytes < 0) return "";
    return Format(
        "import os\n\nos.environ.setdefault(\"CUBLAS_WORKSPACE_CONFIG\", \":{}:1\")  # Before "
        "cuBLAS starts.\n",
        call_.workspace_bytes / kKiB);
  }

  std::string Settings() const {
    const int64_t mode = call_[Setting::math_mode];
    const std::string_view prefix = "torch.backends.cuda.matmul.allow_";
    std::string text;
    if (call_[Setting::compute_type] == compute::kFastTF32 ||
        (mode & ~math::kFullPrecisionReduction) == math::kTF32)
      text += Format("{}tf32 = True\n", prefix);
    if (call_[Setting::compute_type] == compute::k16F)
      text += Format("{}fp16_accumulation = True\n", prefix);
    if ((mode & math::kFullPrecisionReduction) != 0)
      text += Format("{}{}_reduced_precision_reduction = False\n", prefix,
                     Type(Role::a) == type::kBF16 ? "bf16" : "fp16");
    return text;
  }

  void NoteWhatIsLost() {
    const Matrix& d = call_.matrices[Role::d];
    const int64_t kind = ModernComputeType(call_[Setting::compute_type]);
    constexpr std::array kComputeTypes = {compute::k16F, compute::k32F, compute::k64F,
                                          compute::k32I, compute::kFastTF32};
    caveats_.emplace_back(
        "PyTorch chooses the entry point and the algorithm; --to cuda makes the very same call");
    Lose(IsLt(call_.entry), "the workspace's size");
    Lose(std::ranges::count(kComputeTypes, kind) == 0,
         "the compute type " + NameOf(Vocabulary::kCompute, kind));
    Lose(d.ld != d.rows || d.order != order::kCol ||
             Misalignment(call_.pointers[Role::d].address) != 0,
         "the output's layout and alignment");
    Lose(call_.batch() > 1 && !Batched(), "a batch of this type");
    Lose(call_[Setting::transa] == op::kC || call_[Setting::transb] == op::kC, "the conjugation");
    Lose(call_[Setting::pointer_mode] != pointer_mode::kHost, "scalars on the device");
    Lose(call_[Setting::sm_count_target] != 0, "the SM count target");
    Lose(call_[Setting::a_scale_mode] % scale_mode::kOuter != 0, "block scales");
    Lose(std::ranges::any_of(kRoles,
                             [&](const auto& x) {
                               return !IsMatrix(x.key) && call_.pointers[x.key].address % 16 != 0 &&
                                      x.owner == Owner::kDesc;
                             }),
         "a misaligned bias or scale");
    if (call_.in_graph_capture) caveats_.emplace_back("the call is not captured in a graph here");
  }

  const Call& call_;
  std::vector<std::string>& caveats_;
  Pass pass_;
};

}  // namespace

Source TorchScript(const pb::Manifest& manifest) {
  const Call call = ExportedCall(manifest);
  std::vector<std::string> caveats = CommonCaveats(manifest, call);
  const std::vector<Call> parts = PartsOf(call);
  const auto part = std::ranges::find_if(
      parts, [](const Call& x) { return std::min({x.m(), x.n(), x.k(), x.batch()}) > 0; });
  if (!HasShape(call.entry) || part == parts.end())
    throw Error("PyTorch cannot express a call that multiplies nothing; use --to cuda");
  if (parts.size() > 1)
    caveats.emplace_back("PyTorch cannot express groups, so this is only the first");
  const std::string script = ScriptWriter(*part, caveats).Write();
  return {HeaderComment(manifest, caveats, "#") + script, caveats};
}

}  // namespace gemmrepro
