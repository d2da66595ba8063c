#include "replay/diagnose/suspicions.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/passage.h"
#include "core/call/versions.h"
#include "core/rules/architecture.h"
#include "proto/read/queries.h"

namespace gemmrepro {
namespace {

constexpr pb::Confidence kLikely = pb::CONFIDENCE_LIKELY;
constexpr pb::Confidence kPossible = pb::CONFIDENCE_POSSIBLE;

pb::Confidence LikelyIf(bool holds) { return holds ? kLikely : kPossible; }

// cuBLAS has numbers of its own. These are the newest that a release of CUDA can stand for.
int CublasOfCuda(int cuda) {
  const int major = cuda / 100;
  if (cuda == 1108) return since::kFp8;
  return major >= 13 ? CublasVersion(major, 99) : CublasVersion(major, cuda % 100, 99);
}

class Suspects {
 public:
  explicit Suspects(const Clues& clues) : clues_(clues), status_(clues.Status()) {}

  // Among causes that are equally sure, the one that is added first leads.
  std::vector<Suspicion> Run() {
    // It rests on a recording, which shows more than the text around it.
    if (const auto& quoted = clues_.quoted_verdict)
      return {{quoted->first, std::min(quoted->second, kLikely), Ground::kQuotedVerdict}};
    if (clues_.failure) AddIf(Sign::kImitation, pb::CAUSE_UNSUPPORTED, false);
    AddLoaderAndDevice();
    AddDeadContext();
    AddAgeOfLibrary();
    AddFullMemory();
    AddRefusal();
    AddOtherSigns();
    if (clues_.failure) AddUsualCauses();
    std::ranges::stable_sort(found_, std::greater(), &Suspicion::confidence);
    std::set<pb::Cause> seen;
    std::erase_if(found_, [&](const Suspicion& x) { return !seen.insert(x.cause).second; });
    return std::move(found_);
  }

 private:
  void Add(pb::Cause cause, pb::Confidence confidence, decltype(Suspicion::why) why) {
    // All that is known here is of NVIDIA's library.
    if (clues_.Has(Sign::kImitation)) confidence = std::min(confidence, kPossible);
    if (const Sign* sign = std::get_if<Sign>(&why);
        sign != nullptr && clues_.Find(*sign)->is_doubted)
      confidence = std::min(confidence, kPossible);
    found_.push_back({cause, confidence, std::move(why)});
  }

  void AddIf(Sign sign, pb::Cause cause, bool is_likely) {
    if (clues_.Has(sign)) Add(cause, LikelyIf(is_likely), sign);
  }

  bool IsOfFunction(std::string_view part) const {
    return clues_.failure && Contains(clues_.failure->function, part);
  }
  bool IsOfCreation() const {
    return IsOfFunction("cublasCreate") || IsOfFunction("cublasLtCreate");
  }
  // A refusal is about the call, and does not come of the state of the GPU.
  bool IsRefusal() const { return status::IsRefusal(status_) && !IsOfCreation(); }
  bool ComesFirst(Sign sign) const {
    return clues_.Has(sign) && clues_.failure && clues_.Find(sign)->order < clues_.failure->order;
  }

  void AddLoaderAndDevice() {
    // A status shows that some cuBLAS was loaded after all.
    const bool is_of_halves = clues_.Has(Sign::kHalvesDiffer);
    if (!is_of_halves) AddIf(Sign::kSymbolNotFound, pb::CAUSE_LIBRARY_TOO_OLD, false);
    AddIf(Sign::kSymbolNotFound, pb::CAUSE_MIXED_LIBRARIES, is_of_halves && !clues_.failure);
    AddIf(Sign::kLibraryNotFound, pb::CAUSE_LIBRARY_MISSING, !clues_.failure);
    const bool never_started = !clues_.failure || IsOfCreation();
    AddIf(Sign::kDriverTooOld, pb::CAUSE_NO_DEVICE, never_started);
    AddIf(Sign::kNoGpu, pb::CAUSE_NO_DEVICE, never_started);
    AddIf(Sign::kBadHardware, pb::CAUSE_FAULTY_GPU, !IsRefusal());
    const std::set<int>& built = clues_.built_for;
    if (never_started && built.size() == 1 && clues_.driver_runs.size() == 1 &&
        *clues_.driver_runs.begin() / 100 < *built.begin() / 100) {
      const stack::DriverTooOld what{*clues_.driver_runs.begin() / 100,
                                     CublasOfCuda(*built.begin())};
      Add(pb::CAUSE_NO_DEVICE, kPossible, StackProblem{pb::CAUSE_NO_DEVICE, kPossible, what});
    }
  }

  void AddDeadContext() {
    // cuBLAS has no assertions of its own.
    for (const Sign sign : {Sign::kIndexAssert, Sign::kLabelAssert, Sign::kAssert})
      AddIf(sign, pb::CAUSE_EARLIER_KERNEL, !IsRefusal() || ComesFirst(sign));
    for (const Sign sign : {Sign::kMisalignedFault, Sign::kFault}) {
      if (!clues_.Has(sign)) continue;
      // Any launch may report the fault of an earlier one, which could have been a GEMM.
      const std::string& source = clues_.Find(sign)->source;
      const bool names_another_kernel =
          !source.empty() && !Contains(source, "blas") && !Contains(source, "gemm");
      if (sign == Sign::kMisalignedFault && !names_another_kernel)
        Add(pb::CAUSE_MISALIGNED, kPossible, sign);
      Add(pb::CAUSE_EARLIER_KERNEL,
          LikelyIf(names_another_kernel && ComesFirst(sign) && !IsRefusal()), sign);
      Add(pb::CAUSE_OUT_OF_BOUNDS, kPossible, Ground::kUsual);
    }
  }

  // The versions of cuBLAS that the program may have loaded, by the best evidence that there is.
  std::vector<int> CublasVersions() const {
    std::vector<int> versions;
    if (clues_.built_for.empty() && !clues_.cublas_versions.empty())
      return {clues_.cublas_versions.begin(), clues_.cublas_versions.end()};
    for (const int cuda : clues_.built_for.empty() ? clues_.built_for_at_most : clues_.built_for)
      versions.push_back(CublasOfCuda(cuda));
    return versions;
  }

  // For each GPU and version that the text names, what is wrong with the two together.
  std::vector<std::optional<StackProblem>> AgeProblems() const {
    std::vector<std::optional<StackProblem>> problems;
    for (const auto& [name, capability] : clues_.gpus) {
      pb::Gpu gpu;
      gpu.set_name(name);
      gpu.set_compute_capability(capability);
      for (const int version : CublasVersions())
        problems.push_back(CheckLibraryAge({}, gpu, version));
    }
    return problems;
  }

  bool AgeIsRuledOut() const {
    constexpr int kTuring = 75;
    if (!clues_.gpus.empty() &&
        std::ranges::all_of(clues_.gpus, [](const auto& x) { return x.second < kTuring; }))
      return true;
    if (clues_.built_for.empty() && clues_.cublas_versions.empty()) return false;
    const auto problems = AgeProblems();
    // CUDA 12 and later run on every GPU that is newer.
    const bool is_recent = std::ranges::all_of(CublasVersions(), HoldsPtxForNewerGpus);
    return problems.empty() ? is_recent
                            : std::ranges::none_of(problems, [](const auto& x) { return !!x; });
  }

  void AddAgeOfLibrary() {
    const auto problems = AgeProblems();
    const auto is_certain = [](const std::optional<StackProblem>& x) {
      return x && x->confidence == pb::CONFIDENCE_CERTAIN;
    };
    const bool is_stated = !clues_.built_for.empty() || !clues_.cublas_versions.empty();
    const bool could_explain_it = clues_.failure || !clues_.Has(Sign::kLibraryNotFound);
    for (const std::optional<StackProblem>& problem : problems) {
      if (!problem) continue;
      const bool is_likely =
          is_stated && could_explain_it && std::ranges::all_of(problems, is_certain);
      Add(problem->cause, LikelyIf(is_likely), *problem);
    }
    constexpr int kAmpere = 80;
    const bool are_all_new =
        !clues_.gpus.empty() &&
        std::ranges::all_of(clues_.gpus, [](const auto& x) { return x.second >= kAmpere; });
    const bool are_all_old =
        !clues_.gpus.empty() && std::ranges::none_of(clues_.gpus, [](const auto& x) {
          return x.second >= OldestCapabilityOf(CublasVersion(13));
        });
    const pb::Cause cause = are_all_old ? pb::CAUSE_UNSUPPORTED : pb::CAUSE_LIBRARY_TOO_OLD;
    AddIf(Sign::kBuildLacksGpu, cause, are_all_new || are_all_old);
    AddIf(Sign::kNoKernelImage, cause, false);
  }

  void AddFullMemory() {
    // Beside a failure of cuBLAS it proves nothing: people tell of an earlier run that ran out of
    // memory, and some programs recover.
    AddIf(Sign::kOutOfMemory, pb::CAUSE_OUT_OF_MEMORY, !clues_.failure);
    AddIf(Sign::kTellsOfFullMemory, pb::CAUSE_OUT_OF_MEMORY, false);
  }

  // The verdict of the rules for bundles, where the text has a shape.
  void AddVerdictOnCall() {
    const TrialResults no_trials;
    const Verdict verdict = Diagnose(Evidence(*clues_.call, no_trials));
    const bool blames_call = std::holds_alternative<reason::BreaksRules>(verdict.reason) ||
                             std::holds_alternative<reason::LibraryLacksFeature>(verdict.reason);
    if (!blames_call) return;
    // A rule is worth no more than the guesses that it is applied to.
    const bool is_guessed = IsGuessed(SubjectOf(*clues_.call).call());
    Add(verdict.cause, std::min(verdict.confidence, LikelyIf(!is_guessed && IsRefusal())), verdict);
  }

  bool HasHugeSize() const {
    constexpr int64_t kLongSide = 1 << 20;
    std::array<int64_t, 3> sizes{};
    if (clues_.gemv) sizes = {clues_.gemv->rows, clues_.gemv->cols, 1};
    if (clues_.call) {
      const pb::Call& call = SubjectOf(*clues_.call).call();
      sizes = {call.m(), call.n(), call.k()};
    }
    std::ranges::sort(sizes);
    return sizes[2] >= kLongSide || Times(sizes[1], sizes[2]) > INT32_MAX;
  }

  void AddRefusal() {
    // LAPACK and cuSPARSE print the same line.
    AddIf(Sign::kIllegalParameter, pb::CAUSE_INVALID_ARGUMENTS, false);
    if (!clues_.logged_reason.empty()) {
      const std::string reason = LowerCase(clues_.logged_reason);
      const bool is_unsupported =
          Contains(reason, "unsupported") || Contains(reason, "not supported");
      Add(status_ == status::kInvalidValue ? pb::CAUSE_INVALID_ARGUMENTS : pb::CAUSE_UNSUPPORTED,
          LikelyIf(is_unsupported || IsRefusal()), Ground::kLoggedReason);
    }
    if (clues_.call && clues_.failure) AddVerdictOnCall();
    if (HasHugeSize()) Add(pb::CAUSE_LIBRARY_BUG, kPossible, Ground::kHugeSize);
    if (!clues_.failure || !(IsRefusal() || status_ == 0)) return;
    const auto any_gpu = [&](auto predicate) {
      return std::ranges::any_of(clues_.gpus, [&](const auto& x) { return predicate(x.second); });
    };
    const bool may_be_lt = clues_.failure->function.empty() || IsOfFunction("cublasLt");
    // PyTorch checks the query of its scaled product by itself, so that message is FP8's.
    const bool may_be_fp8 =
        (clues_.Has(Sign::kFp8) && may_be_lt) ||
        (IsOfFunction("AlgoGetHeuristic") && clues_.program == "PyTorch" && !clues_.call);
    const bool is_old =
        std::ranges::any_of(CublasVersions(), [](int x) { return x < since::kFp8OnAda; });
    if (may_be_fp8 && is_old) Add(pb::CAUSE_LIBRARY_TOO_OLD, kPossible, Ground::kFp8OnOldBuild);
    if (may_be_fp8) Add(pb::CAUSE_UNSUPPORTED, kPossible, Ground::kFp8);
    const bool may_be_old = clues_.gpus.empty() ? status_ == status::kNotSupported
                                                : any_gpu([](int x) { return x < 80; });
    if (clues_.Has(Sign::kBf16) && may_be_old)
      Add(pb::CAUSE_UNSUPPORTED, kPossible, Ground::kBf16OnOldGpu);
    if (clues_.Has(Sign::kTiledInt8)) Add(pb::CAUSE_UNSUPPORTED, kPossible, Sign::kTiledInt8);
  }

  // cuBLAS has divided by zero in several releases. Other crashes are common anywhere.
  void AddCrash() {
    if (status_ != 0) return;
    const bool is_in_cublas = clues_.Has(Sign::kFrameOfCublas);
    AddIf(Sign::kDivisionByZero, is_in_cublas ? pb::CAUSE_LIBRARY_BUG : pb::CAUSE_UNDETERMINED,
          false);
    if (!is_in_cublas) return;
    AddIf(Sign::kSegmentationFault, pb::CAUSE_OUT_OF_BOUNDS, false);
    if (!clues_.Has(Sign::kDivisionByZero) && !clues_.Has(Sign::kSegmentationFault)) return;
    for (const pb::Cause cause : {pb::CAUSE_MIXED_LIBRARIES, pb::CAUSE_LIBRARY_BUG})
      Add(cause, kPossible, Ground::kUsual);
  }

  void AddOtherSigns() {
    AddIf(Sign::kShapesDiffer, pb::CAUSE_INVALID_ARGUMENTS, false);
    if (!clues_.failure) AddIf(Sign::kNotDeterministic, pb::CAUSE_UNSUPPORTED, true);
    if (clues_.failure) {
      AddIf(Sign::kIndexError, pb::CAUSE_EARLIER_KERNEL, false);
      AddIf(Sign::kCapture, pb::CAUSE_HANDLE_MISUSE, false);
      AddIf(Sign::kFork, pb::CAUSE_HANDLE_MISUSE, false);
    }
    AddCrash();
    for (const Sign sign : {Sign::kKernelTimeout, Sign::kCollectiveTimeout}) {
      // It stands before the usual causes, which it makes less likely.
      if (clues_.Has(sign)) Add(pb::CAUSE_UNDETERMINED, kPossible, sign);
    }
  }

  // A toolkit of another release is how a stray libcublasLt gets on the library path.
  bool HasOtherToolkit() const {
    return std::ranges::any_of(clues_.toolkits, [&](int toolkit) {
      return std::ranges::any_of(clues_.built_for, [&](int built) {
        return built != toolkit && built / 100 == toolkit / 100;
      });
    });
  }

  std::vector<pb::Cause> UsualCauses() const {
    using namespace pb;  // NOLINT(google-build-using-namespace)
    if (status_ == status::kAllocFailed)
      return {CAUSE_OUT_OF_MEMORY, CAUSE_EARLIER_KERNEL, CAUSE_NO_DEVICE};
    if (IsOfCreation() || status_ == status::kNotInitialized) {
      return {CAUSE_OUT_OF_MEMORY, CAUSE_EARLIER_KERNEL, CAUSE_MIXED_LIBRARIES,
              IsOfCreation() ? CAUSE_LIBRARY_TOO_OLD : CAUSE_HANDLE_MISUSE};
    }
    // A framework has checked its arguments, which a program of one's own may not have.
    const bool is_checked = IsOneOf(clues_.program, "PyTorch", "JAX", "TensorFlow");
    if (status_ == status::kInvalidValue) {
      return is_checked ? std::vector{CAUSE_MIXED_LIBRARIES, CAUSE_INVALID_ARGUMENTS}
                        : std::vector{CAUSE_INVALID_ARGUMENTS, CAUSE_MIXED_LIBRARIES};
    }
    if (status_ == status::kArchMismatch) return {CAUSE_UNSUPPORTED, CAUSE_LIBRARY_TOO_OLD};
    if (status_ == status::kNotSupported)
      return {CAUSE_UNSUPPORTED, CAUSE_MIXED_LIBRARIES, CAUSE_MISALIGNED, CAUSE_LIBRARY_TOO_OLD};
    if (status_ == 0 && !clues_.logged_reason.empty()) return {};
    // Its releases that print this status are mostly from before CUDA 11.
    if (clues_.program == "TensorFlow" && status_ == status::kExecutionFailed)
      return {CAUSE_LIBRARY_TOO_OLD, CAUSE_OUT_OF_MEMORY, CAUSE_EARLIER_KERNEL, CAUSE_LIBRARY_BUG};
    if (clues_.program == "TensorFlow")  // It takes nearly all of the GPU's memory as it starts.
      return {CAUSE_OUT_OF_MEMORY, CAUSE_LIBRARY_TOO_OLD, CAUSE_EARLIER_KERNEL, CAUSE_LIBRARY_BUG};
    if (status_ == 0 && IsOfFunction("cublasLt"))
      return {CAUSE_UNSUPPORTED, CAUSE_EARLIER_KERNEL, CAUSE_OUT_OF_MEMORY};
    if (status_ == 0)
      return {CAUSE_OUT_OF_MEMORY, CAUSE_EARLIER_KERNEL, CAUSE_UNSUPPORTED, CAUSE_LIBRARY_TOO_OLD};
    return {CAUSE_EARLIER_KERNEL, CAUSE_OUT_OF_MEMORY, CAUSE_LIBRARY_TOO_OLD, CAUSE_LIBRARY_BUG,
            CAUSE_NO_DEVICE};
  }

  void AddUsualCauses() {
    const std::vector<pb::Cause> causes = UsualCauses();
    if (HasOtherToolkit() && std::ranges::count(causes, pb::CAUSE_MIXED_LIBRARIES) > 0)
      Add(pb::CAUSE_MIXED_LIBRARIES, kPossible, Ground::kOtherToolkit);
    for (const pb::Cause cause : causes) {
      if (cause != pb::CAUSE_LIBRARY_TOO_OLD || !AgeIsRuledOut())
        Add(cause, kPossible, Ground::kUsual);
    }
  }

  const Clues& clues_;
  const int32_t status_;
  std::vector<Suspicion> found_;
};

}  // namespace

bool IsGuessed(const pb::Call& call) {
  return std::ranges::any_of(call.assumed(),
                             [](const std::string& x) { return IsOneOf(x, "type", "trans"); });
}

std::vector<Suspicion> Suspect(const Clues& clues) { return Suspects(clues).Run(); }

}  // namespace gemmrepro
