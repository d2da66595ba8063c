// The words for the causes that a pasted text points to. They go into a reply to its author.
#include "replay/report/paste_words.h"

#include "core/call/versions.h"
#include "core/rules/architecture.h"
#include "replay/report/phrases.h"
#include "replay/report/verdict_words.h"
#include "replay/report/verdict_writer.h"

namespace gemmrepro {
namespace {

constexpr const char* kFreeMemoryAdvice =
    "Use a smaller batch or model, and look in nvidia-smi for other processes on the GPU.";
constexpr const char* kOneFolderAdvice =
    "Make libcublas and libcublasLt come from one folder: try with LD_LIBRARY_PATH unset, and "
    "reinstall the nvidia-cublas package.";

std::string AdviceOnMemory(const Clues& clues) {
  if (clues.program == "TensorFlow")
    return Format("{} TF_FORCE_GPU_ALLOW_GROWTH=true leaves room for cuBLAS.", kFreeMemoryAdvice);
  if (clues.program == "JAX")
    return Format("{} XLA_PYTHON_CLIENT_PREALLOCATE=false leaves room for cuBLAS.",
                  kFreeMemoryAdvice);
  if (IsOneOf(clues.program, "llama.cpp", "ollama"))
    return "Put fewer layers on the GPU or use a shorter context, and look in nvidia-smi for other "
           "processes.";
  return kFreeMemoryAdvice;
}

std::string AdviceOnMixing(const Clues& clues) {
  if (clues.OnWhatSystem() != System::kWindows) return kOneFolderAdvice;
  return "Make the cublas64 and cublasLt64 DLLs come from one folder: take other CUDA folders out "
         "of PATH.";
}

VerdictWords WordsOfMissingLibrary(const Clues& clues) {
  const int major = clues.missing_major;
  const std::string which = major > 0 ? Format("cuBLAS {}", major) : "cuBLAS";
  const bool is_windows = clues.OnWhatSystem() == System::kWindows;
  return {
      Format("The program could not load {}.", which),
      {},
      Format("One major of cuBLAS does not stand in for another. Install {} ({}), and add its "
             "folder to {}. Or use builds for the CUDA that you have, both of the program and of "
             "what it loads: a cuDNN for another CUDA asks for another cuBLAS.",
             major >= 11 ? which : "the very release that it asks for",
             major >= 11 ? "pip install " + WheelOfCublas(major) : "with the CUDA toolkit",
             is_windows ? "PATH" : "LD_LIBRARY_PATH")};
}

std::string OfDeadGpu(std::string_view what, const Clues& clues) {
  return Format("{}{}", what, clues.failure ? " cuBLAS only met the dead GPU." : "");
}

std::string AdviceOnBuild(pb::Cause cause, const Clues& clues) {
  if (clues.gpus.size() != 1)
    return "Install a build that has it: for a later CUDA if the GPU is new, or an earlier one if "
           "it is old.";
  return Format("Install a build for {} CUDA.",
                cause == pb::CAUSE_UNSUPPORTED ? "an older" : "a later");
}

VerdictWords WordsOfSign(Sign sign, pb::Cause cause, const Clues& clues) {
  switch (sign) {
    case Sign::kIndexAssert:
      return {OfDeadGpu("An index was out of range in another kernel.", clues),
              {},
              "Check token ids against the embedding's size, and lengths against the model's "
              "limit. On the CPU, the same program names the line."};
    case Sign::kLabelAssert:
      return {OfDeadGpu("A label was out of range in the loss.", clues),
              {},
              "Check that every label is at least 0 and less than the number of classes."};
    case Sign::kAssert:
      return {OfDeadGpu("Another kernel failed an assertion.", clues),
              {},
              "Look for the first line with \"Assertion\" in the output; it is often a bad index."};
    case Sign::kMisalignedFault:
      if (cause == pb::CAUSE_MISALIGNED)
        return {"An operand may be less aligned than its kernel needs.",
                {},
                "Try copies of the operands in place of views or slices."};
      [[fallthrough]];
    case Sign::kFault:
      return {"A kernel faulted, and cuBLAS may only have met the dead GPU afterwards.",
              {},
              "Find the first kernel that faults: every later CUDA call fails too."};
    case Sign::kOutOfMemory:
      return {clues.failure ? "The GPU's memory may have been full." : "The GPU's memory was full.",
              {},
              AdviceOnMemory(clues)};
    case Sign::kTellsOfFullMemory:
      return {"The GPU's memory may have been full.", {}, AdviceOnMemory(clues)};
    case Sign::kNoGpu:
      return {"CUDA found no GPU that it could use.",
              {},
              "Check that nvidia-smi lists one, inside any container too, and check "
              "CUDA_VISIBLE_DEVICES. After a driver update, reboot."};
    case Sign::kDriverTooOld:
      return {"The driver is too old for the program's CUDA, or is missing.",
              {},
              "Update the driver, or install a build of the program for an older CUDA."};
    case Sign::kBadHardware:
      return {"The GPU reported a hardware error.",
              {},
              "Look for Xid errors in the kernel's log, and try another GPU."};
    case Sign::kKernelTimeout:
      return {
          "A kernel ran for longer than a GPU with a display allows. The text does not show which.",
          {},
          "Use smaller batches, or a GPU that drives no display."};
    case Sign::kCollectiveTimeout:
      return {"The ranks waited for one that had hung or died. The text does not show why it did.",
              {},
              "Look for the first error in the output of every rank."};
    case Sign::kNoKernelImage:
    case Sign::kBuildLacksGpu:
      return {"The program's build has no code for this GPU.", {}, AdviceOnBuild(cause, clues)};
    case Sign::kLibraryNotFound:
      return WordsOfMissingLibrary(clues);
    case Sign::kSymbolNotFound:
      if (cause == pb::CAUSE_LIBRARY_TOO_OLD)
        return {
            "The cuBLAS that was loaded may be older than the one that the program was built for.",
            {},
            "Install the release that it was built for, and take any other off the library path."};
      return {"A cuBLAS library of another release was loaded, which lacks a function.",
              {},
              AdviceOnMixing(clues)};
    case Sign::kCapture:
      return {"cuBLAS may have had to set itself up while a CUDA graph was being captured.",
              {},
              "Run the same step once on that stream and thread before the capture."};
    case Sign::kFork:
      return {"A process may have used CUDA after a fork.",
              {},
              "Start processes with spawn, or fork before CUDA's first use."};
    case Sign::kIndexError:
      return {"An index or a label may be out of range. On a GPU, that ends every later call.",
              {},
              "Check token ids against the embedding's size, and labels against the classes."};
    case Sign::kShapesDiffer:
      return {"The shapes of two operands may not fit each other.",
              {},
              "Check that the input's last size is the layer's in_features."};
    case Sign::kIllegalParameter:
      return {"cuBLAS may have refused an argument, most often a leading dimension.",
              {},
              "Each must be at least the number of rows of its matrix as it is stored. The "
              "parameter's number does not count the handle."};
    case Sign::kDivisionByZero:
      return {cause == pb::CAUSE_LIBRARY_BUG
                  ? "cuBLAS itself may have crashed the process."
                  : "The process divided by zero, and the text does not show where. Some releases "
                    "of cuBLAS do.",
              {},
              "Try the newest cuBLAS of the same major."};
    case Sign::kSegmentationFault:
      return {"cuBLAS may have been given a pointer that the CPU cannot read.",
              {},
              "Check the handle, and that alpha and beta lie where its pointer mode says."};
    case Sign::kNotDeterministic:
      return {"PyTorch's deterministic mode needs cuBLAS to have a fixed workspace.",
              {},
              "Set CUBLAS_WORKSPACE_CONFIG=:4096:8 before the program starts."};
    case Sign::kImitation:
      return {
          "This may not be NVIDIA's cuBLAS, but a stand-in for another maker's GPU. Those lack "
          "some types and functions, and what holds for cuBLAS may not hold there.",
          {},
          "Try a common type, such as f16 or f32, and report it to that project."};
    case Sign::kTiledInt8:
      return {
          "Older releases of bitsandbytes use int8 layouts that only GPUs of compute capability "
          "7.5 to 8.9 have.",
          {},
          "Upgrade bitsandbytes to 0.45 or later."};
    default:
      return {};
  }
}

VerdictWords WordsOfUsualCause(pb::Cause cause, const Clues& clues) {
  switch (cause) {
    case pb::CAUSE_OUT_OF_MEMORY:
      return {"The GPU's memory may have been full, and cuBLAS needs a little of its own.",
              {},
              AdviceOnMemory(clues)};
    case pb::CAUSE_EARLIER_KERNEL:
      return {"An earlier kernel may have faulted, and cuBLAS only met the dead GPU.",
              {},
              "Look above the error for a line with \"Assertion\", and check indices and labels."};
    case pb::CAUSE_MIXED_LIBRARIES:
      return {
          "The two halves of cuBLAS may come from different releases.", {}, AdviceOnMixing(clues)};
    case pb::CAUSE_LIBRARY_TOO_OLD:
      return {"The program's cuBLAS may be older than the GPU.",
              {},
              "Install a build for a later CUDA. A framework brings its own cuBLAS."};
    case pb::CAUSE_INVALID_ARGUMENTS:
      return {
          "An argument may break a rule of cuBLAS.",
          {},
          "Check that the operands' shapes fit, that none is empty, and the leading dimensions."};
    case pb::CAUSE_UNSUPPORTED:
      return {"cuBLAS may have no kernel for these types and sizes on this GPU.",
              {},
              "Try another type, and sizes that are multiples of 16."};
    case pb::CAUSE_MISALIGNED:
      return WordsOfSign(Sign::kMisalignedFault, cause, clues);
    case pb::CAUSE_OUT_OF_BOUNDS:
      return {"A GEMM's own operand may be too short, freed or on another GPU.",
              {},
              "Check that all operands are on the current GPU."};
    case pb::CAUSE_NO_DEVICE:
      return {"The driver may not fit the program's CUDA, or may have lost the GPU.",
              {},
              "Compare the CUDA version in nvidia-smi with the program's. Reboot after a driver "
              "update or a suspend."};
    case pb::CAUSE_HANDLE_MISUSE:
      return {"The handle may be of another GPU or process, or destroyed.",
              {},
              "Create one handle for each GPU, after any fork."};
    default:
      return {"It may be a bug in cuBLAS.", {}, "Try the newest cuBLAS of the same major."};
  }
}

std::string BuildText(const Clues& clues) {
  if (!clues.built_for.empty())
    return "a build for CUDA " + Enumerate(CudaVersionsText(clues.built_for));
  if (!clues.cublas_versions.empty())
    return "cuBLAS " + Enumerate(CublasVersionsText(clues.cublas_versions));
  return "a version of its framework that is from before CUDA 11";
}

VerdictWords WordsOfGround(Ground ground, pb::Cause cause, const Clues& clues) {
  switch (ground) {
    case Ground::kQuotedVerdict:
      return {Format("The text quotes gemmrepro's own verdict, {}, without the bundle behind it.",
                     CauseName(cause)),
              {},
              "Follow that report's advice."};
    case Ground::kLoggedReason:
      return {
          "cuBLASLt refused the call, and gave its reason.",
          {"It logged: " + clues.logged_reason},
          Contains(clues.logged_reason, "divisible") || Contains(clues.logged_reason, "multiple")
              ? "Pad that size up to such a multiple."
              : "Change what it names."};
    case Ground::kHugeSize:
      return {"The call is so large that it may pass a limit inside cuBLAS.",
              {"It has a side of over a million, or a matrix of over 2^31 elements."},
              "Split the work into smaller batches, or try a later cuBLAS."};
    case Ground::kFp8OnOldBuild:
      return {"This may be an FP8 product, for which the build's cuBLAS is too old.",
              {Format("The text names {}. FP8 on an RTX 40 or another Ada GPU needs cuBLAS 12.1.3 "
                      "or later.",
                      BuildText(clues))},
              "Install a build for CUDA 12.4 or later, or turn FP8 off."};
    case Ground::kFp8:
      return {"This may be an FP8 product that cuBLAS has no kernel for.",
              {},
              "FP8 needs compute capability 8.9 or more, sizes that are multiples of 16, and an "
              "e4m3 operand. Try with FP8 off."};
    case Ground::kBf16OnOldGpu:
      return {"The program uses bf16, and the GPU may be too old for that.",
              {"bf16 has tensor cores from compute capability 8.0 on."},
              "Use f16 or f32."};
    case Ground::kOtherToolkit: {
      VerdictWords words = WordsOfUsualCause(cause, clues);
      words.evidence = {Format("The text names {}, and an installed CUDA {}.", BuildText(clues),
                               Enumerate(CudaVersionsText(clues.toolkits)))};
      return words;
    }
    case Ground::kUsual:
      break;
  }
  return WordsOfUsualCause(cause, clues);
}

std::string SightingText(const Sighting& sighting, const Clues& clues) {
  const bool is_first = clues.failure && sighting.order < clues.failure->order;
  // With its backslashes gone, a path of Windows has run together.
  const bool has_source = !sighting.source.empty() && !clues.Has(Sign::kWindows);
  return Format("The text reports: {}{}{}.", sighting.phrase,
                has_source ? " at " + sighting.source : "",
                is_first ? ", before cuBLAS's error" : "");
}

// A bundle's words would state an exact version of cuBLAS, which a text seldom has.
VerdictWords WordsOfStack(const StackProblem& problem, const Clues& clues) {
  VerdictWords words = WordsOf(problem);
  std::vector<std::string> gpus;
  gpus.reserve(clues.gpus.size());
  for (const auto& [name, capability] : clues.gpus)
    gpus.push_back(Format("{} ({})", name, CapabilityText(capability)));
  words.evidence = {
      Format("The text names {}, and {}.", BuildText(clues),
             problem.cause == pb::CAUSE_NO_DEVICE
                 ? "a driver for CUDA " + Enumerate(CudaVersionsText(clues.driver_runs))
                 : Enumerate(gpus))};
  if (clues.gpus.size() > 1 || clues.built_for.size() > 1) {
    words.summary = "The program's cuBLAS may not fit the GPU.";
    words.advice = "Which of those GPUs and builds were used together? " + words.advice;
  }
  if (problem.cause == pb::CAUSE_LIBRARY_TOO_OLD && clues.program == "PyTorch")
    words.advice += " PyTorch brings its own cuBLAS, so the installed toolkit does not matter.";
  return words;
}

VerdictWords WordsOfCall(const Verdict& verdict, const Clues& clues) {
  const TrialResults no_trials;
  const pb::Verdict words = VerdictInWords(verdict, Evidence(*clues.call, no_trials), "");
  // That reason's evidence has the version.
  if (std::holds_alternative<reason::LibraryLacksFeature>(verdict.reason))
    return {words.summary(), {}, words.advice()};
  return {words.summary(), {words.evidence().begin(), words.evidence().end()}, words.advice()};
}

}  // namespace

std::vector<std::string> CudaVersionsText(const std::set<int>& versions) {
  std::vector<std::string> texts;
  texts.reserve(versions.size());
  for (const int version : versions) texts.push_back(Format("{}.{}", version / 100, version % 100));
  return texts;
}

std::vector<std::string> CublasVersionsText(const std::set<int>& versions) {
  std::set<int> without_patch;
  for (const int version : versions) without_patch.insert(version / 100);
  return CudaVersionsText(without_patch);
}

pb::Verdict SuspicionInWords(const Suspicion& suspicion, const Clues& clues) {
  VerdictWords words;
  if (const Sign* sign = std::get_if<Sign>(&suspicion.why)) {
    words = WordsOfSign(*sign, suspicion.cause, clues);
    words.evidence.push_back(SightingText(*clues.Find(*sign), clues));
  } else if (const Ground* ground = std::get_if<Ground>(&suspicion.why)) {
    words = WordsOfGround(*ground, suspicion.cause, clues);
  } else if (const StackProblem* problem = std::get_if<StackProblem>(&suspicion.why)) {
    words = WordsOfStack(*problem, clues);
  } else {
    words = WordsOfCall(std::get<Verdict>(suspicion.why), clues);
  }
  words.next_command.clear();
  const bool is_open = suspicion.cause == pb::CAUSE_UNDETERMINED;
  return VerdictMessage(suspicion.cause, is_open ? pb::CONFIDENCE_NONE : suspicion.confidence,
                        words);
}

}  // namespace gemmrepro
