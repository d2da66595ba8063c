#include "replay/report/precision_words.h"

#include <algorithm>

#include "core/call/number.h"
#include "proto/read/manifest.h"
#include "replay/report/change_words.h"

namespace gemmrepro {
namespace {

struct LossWords {
  std::string_view name;  // In JSON. It never changes once it is released.
  std::string what;
  std::string paste;
};

class LossWriter {
 public:
  LossWriter(const Precision& precision, const pb::Manifest& manifest)
      : precision_(precision), manifest_(manifest), subject_(ReadStep(manifest, 0)) {}

  LossWords Of(PrecisionLoss::Cause cause) const {
    using enum PrecisionLoss::Cause;
    switch (cause) {
      case kTf32:
        return {"tf32", "TF32 rounds its f32 inputs to about 3 digits", WithoutTf32()};
      case kTf32ByVariable:
        return {"tf32",
                "TF32 rounds its f32 inputs to about 3 digits, since NVIDIA_TF32_OVERRIDE is 1",
                "export NVIDIA_TF32_OVERRIDE=0"};
      case kNarrowInputs:
        return {"narrow_inputs", "its f32 inputs are rounded to a type of 16 bits", InF32()};
      case kNarrowAccumulator:
        return {
            "narrow_accumulator", "its sums are kept in f16",
            IsOfPyTorch() ? "torch.backends.cuda.matmul.allow_fp16_accumulation = False" : InF32()};
      case kFastAccumulation:
        return {"narrow_accumulator", "fast accumulation keeps its sums in fewer bits than f32 has",
                IsOfPyTorch() ? "torch._scaled_mm(..., use_fast_accum=False)"
                              : "// CUBLASLT_MATMUL_DESC_FAST_ACCUM = 0"};
      case kNarrowReduction:
        break;
    }
    return {"narrow_reduction", "the partial sums of split-K are rounded to the output's type",
            WideReduction()};
  }

 private:
  bool IsOfPyTorch() const { return MadeByPyTorch(manifest_, 0); }

  // Only where it is the one framework in the process.
  bool IsOf(std::string_view framework) const {
    const auto& loaded = manifest_.environment().frameworks();
    const auto is_other = [&](const pb::Pair& x) {
      return x.name() != framework && x.name() != "torch";
    };
    return std::ranges::count(loaded, framework, &pb::Pair::name) > 0 &&
           std::ranges::none_of(loaded, is_other);
  }

  std::string InF32() const {
    const CallSpec& call = subject_.call();
    std::vector<std::string> steps;
    if (call[Setting::math_mode] % math::kFullPrecisionReduction != math::kDefault)
      steps.emplace_back("cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH);");
    if (gemm_algo::IsTensorOp(call[Setting::gemm_algo]))
      steps.emplace_back("cublasGemmAlgo_t algo = CUBLAS_GEMM_DEFAULT;");
    if (ModernComputeType(call[Setting::compute_type]) != compute::k32F) {
      steps.emplace_back(
          InfoOf(call.entry).element >= 0
              ? "// Call this function's Ex form with CUBLAS_COMPUTE_32F, and alpha and beta as "
                "floats."
              : "cublasComputeType_t compute_type = CUBLAS_COMPUTE_32F;  // alpha and beta as "
                "floats");
    }
    return Join(steps, " ");
  }

  std::string WithoutTf32() const {
    if (IsOfPyTorch()) return "torch.backends.cuda.matmul.allow_tf32 = False";
    if (IsOf("jaxlib")) return R"(jax.config.update("jax_default_matmul_precision", "highest"))";
    if (IsOf("tensorflow")) return "tf.config.experimental.enable_tensor_float_32_execution(False)";
    return IsOf("cupy") ? "export CUPY_TF32=0" : InF32();
  }

  std::string WideReduction() const {
    using enum change::WideReduction::Means;
    const auto in_lt = precision_.reduction_is_own ? kOwnAlgorithm : kHeuristicPreference;
    const change::WideReduction change{IsLt(subject_.call().entry) ? in_lt : kMathMode};
    return WordsOf(change, subject_,
                   {.under_pytorch = IsOfPyTorch(),
                    .pytorch_version = PyTorchVersionOf(manifest_.environment())})
        .paste;
  }

  const Precision& precision_;
  const pb::Manifest& manifest_;
  Case subject_;
};

std::string ErrorText(const pb::Precision& precision, double error) {
  return Format("{:.2g}, or {:.1e} of the largest value", error, error / precision.largest_value());
}

}  // namespace

pb::Precision PrecisionInWords(const Precision& precision, const pb::Manifest& manifest) {
  const pb::Outcome& measured = precision.as_recorded;
  const pb::Call& call = SubjectOf(manifest).call();
  pb::Precision shown;
  shown.set_on_stored_data(precision.on_stored_data);
  shown.set_sampled(measured.judgement().sampled());
  shown.set_largest_error(measured.largest_error());
  shown.set_largest_value(measured.largest_value());
  const int output = InfoOf((call.has_d() ? call.d() : call.c()).type()).real;
  const double least_normal = PowerOfTwo(1 - FormatOf(output).bias);
  shown.set_rounding_of_output(std::max(measured.largest_value(), least_normal) *
                               UnitRoundoff(output));
  shown.set_not_nearest(ShareNotNearest(measured));
  const LossWriter writer(precision, manifest);
  for (const PrecisionLoss& loss : precision.losses) {
    LossWords words = writer.Of(loss.cause);
    pb::PrecisionLoss& one = *shown.add_losses();
    one.set_cause(std::string(words.name));
    one.set_summary(std::move(words.what));
    one.set_paste(std::move(words.paste));
    one.set_largest_error_without(loss.without.largest_error());
    one.set_not_nearest_without(ShareNotNearest(loss.without));
    one.set_slowdown(loss.slowdown);
  }
  return shown;
}

std::string PrecisionHeadline(const pb::Precision& precision) {
  if (precision.losses().empty()) return "";
  std::vector<std::string> causes;
  for (const pb::PrecisionLoss& loss : precision.losses()) causes.push_back(loss.summary());
  return Format("It loses precision, as it is allowed to: {}.", Enumerate(causes));
}

Section PrecisionSection(const pb::Precision& precision) {
  Section section{"Precision", Format("against f64, on {}, the largest error{} is {}",
                                      precision.on_stored_data() ? "the stored inputs"
                                                                 : "random inputs from -1 to 1",
                                      precision.sampled() ? " in a sample" : "",
                                      ErrorText(precision, precision.largest_error()))};
  Facts& facts = section.facts;
  facts.emplace_back("", Format("rounding to the output's type alone can give {:.2g}",
                                precision.rounding_of_output()));
  for (const pb::PrecisionLoss& loss : precision.losses()) {
    facts.emplace_back(
        "",
        Format("{} Without that the error is {}, and {}:", Sentence(loss.summary()),
               ErrorText(precision, loss.largest_error_without()),
               loss.slowdown() > 0 ? Format("the call takes {:.2f} times as long", loss.slowdown())
                                   : "the cost could not be measured"));
    facts.emplace_back("$", loss.paste());
    if (2 * loss.largest_error_without() > precision.largest_error()) {
      facts.emplace_back(
          "",
          Format("Then {:.1f}% of the elements are not the nearest number, in place of {:.0f}%.",
                 100 * loss.not_nearest_without(), 100 * precision.not_nearest()));
    }
  }
  if (!precision.on_stored_data() && !precision.losses().empty())
    facts.emplace_back("", "With `record --operands`, these figures are of your own data.");
  return section;
}

}  // namespace gemmrepro
