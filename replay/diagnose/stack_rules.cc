// Verdicts that blame the machine, the driver or the libraries, and clear the call.
#include <algorithm>
#include <map>

#include "core/base/arithmetic.h"
#include "core/rules/architecture.h"
#include "core/cuda/cublas.h"
#include "replay/diagnose/evidence.h"
#include "replay/report/phrases.h"

namespace gemmrepro {
namespace {

// cuBLAS needs a few tens of megabytes for a handle and its kernels.
constexpr int64_t kLittleMemory = 128 * kMiB;
constexpr std::string_view kDoctor = "gemmrepro doctor -- YOUR COMMAND";

std::string ReleaseOf(const pb::Library& library) {
  const std::vector<std::string_view> parts = Split(library.version(), '.');
  return parts.size() < 3 ? "" : Format("{}.{}.{}", parts[0], parts[1], parts[2]);
}

std::string MajorOf(const pb::Library& library) {
  const size_t at = library.path().rfind(".so.");
  return at == std::string::npos ? "" : library.path().substr(at + 4, 2);
}

// Folders alone prove nothing: two identical copies of one release work together.
bool AreOfDifferentReleases(const pb::Library& blas, const pb::Library& lt) {
  const auto differ = [](const std::string& a, const std::string& b) {
    return !a.empty() && !b.empty() && a != b;
  };
  const auto agree = [](const std::string& a, const std::string& b) {
    return !a.empty() && a == b;
  };
  if (!ReleaseOf(blas).empty() && !ReleaseOf(lt).empty()) return ReleaseOf(blas) != ReleaseOf(lt);
  if (agree(blas.partner_build_id(), lt.build_id()) ||
      agree(lt.partner_build_id(), blas.build_id()))
    return false;
  return differ(blas.partner_build_id(), lt.build_id()) ||
         differ(lt.partner_build_id(), blas.build_id());
}

bool IsBeforeAnyGemm(const Evidence& evidence) {
  return FormOf(evidence.call.entry) == Form::kCreate && evidence.observed.status() != 0;
}

// A stack explains a failure in it, and not one that a replay elsewhere shows as well.
MaybeVerdict Explains(const Evidence& evidence, MaybeVerdict verdict) {
  if (!verdict || !evidence.FailedWhenRecorded()) return std::nullopt;
  if (evidence.replayed != nullptr && !evidence.FailedWhenReplayed())
    verdict->add_evidence("The same call passes on this machine's stack.");
  return verdict;
}

}  // namespace

MaybeVerdict CheckDevice(const pb::Environment& environment, int cublas_version) {
  const auto verdict = [](std::string summary, const std::string& fact, std::string advice) {
    return MakeVerdict(pb::CAUSE_NO_DEVICE, pb::CONFIDENCE_CERTAIN, std::move(summary), {fact},
                       std::move(advice), std::string(kDoctor));
  };
  if (!environment.driver_loaded()) {
    return verdict(
        "The program could not load an NVIDIA driver, so there was no GPU for cuBLAS to use.",
        "libcuda.so.1 was not loaded.",
        environment.container() ? "Start the container with its GPUs (docker run --gpus all), and "
                                  "check that nvidia-smi works inside it."
                                : "Install NVIDIA's driver, and check that nvidia-smi works.");
  }
  if (environment.init_error() != 0) {
    const auto hides =
        std::ranges::find(environment.variables(), "CUDA_VISIBLE_DEVICES", &pb::Pair::name);
    return verdict(
        "CUDA found no GPU that it could use.",
        Format("cuInit returned: {}.", CudaErrorText(environment.init_error())),
        hides != environment.variables().end()
            ? Format("CUDA_VISIBLE_DEVICES is \"{}\": check that it names a GPU of this machine.",
                     hides->value())
            : "Check that nvidia-smi lists a GPU. After a driver update, reboot.");
  }
  const int driver_major = environment.driver_cuda_version() / 1000;
  if (driver_major == 0 || driver_major >= cublas_version / 10000) return std::nullopt;
  return verdict(
      "The driver is too old for this cuBLAS.",
      Format("The driver runs CUDA {} at most, and cuBLAS is {}.", driver_major,
             VersionText(cublas_version)),
      Format("Update the driver, or install a build of your framework for CUDA {}.", driver_major));
}

MaybeVerdict CheckLibraryPair(const pb::Environment& environment) {
  std::map<std::string, const pb::Library*> lt_of_major;
  for (const pb::Library& library : environment.libraries()) {
    if (library.name() == "libcublasLt") lt_of_major.emplace(MajorOf(library), &library);
  }
  for (const pb::Library& blas : environment.libraries()) {
    const pb::Library* lt = lt_of_major[MajorOf(blas)];
    if (blas.name() != "libcublas" || lt == nullptr || !AreOfDifferentReleases(blas, *lt)) continue;
    const pb::Library* stray = blas.on_library_path()  ? &blas
                               : lt->on_library_path() ? lt
                                                       : nullptr;
    const std::string folder =
        stray != nullptr ? stray->path().substr(0, stray->path().rfind('/')) : "";
    return MakeVerdict(
        pb::CAUSE_MIXED_LIBRARIES, pb::CONFIDENCE_LIKELY,
        "The two halves of cuBLAS come from different releases, and do not work together.",
        {LibraryText(blas), LibraryText(*lt),
         Contains(blas.path() + lt->path(), "*") ? "A * hides the name of a folder." : ""},
        stray != nullptr ? Format("Take {} out of LD_LIBRARY_PATH, or run `unset LD_LIBRARY_PATH`, "
                                  "so that both come from one folder.",
                                  folder)
                         : "Make both come from one folder: remove the stray copy or its "
                           "LD_PRELOAD entry, or reinstall the nvidia-cublas package.",
        std::string(kDoctor));
  }
  return std::nullopt;
}

MaybeVerdict CheckLibraryAge(const pb::Environment& environment, const pb::Gpu& gpu,
                             int cublas_version) {
  if (cublas_version <= 0 || gpu.compute_capability() <= 0) return std::nullopt;
  const std::string facts =
      Format("cuBLAS is {}, and the GPU ({}) has {}.", VersionText(cublas_version), gpu.name(),
             CapabilityText(gpu.compute_capability()));
  if (gpu.compute_capability() < OldestCapabilityOf(cublas_version)) {
    return MakeVerdict(pb::CAUSE_UNSUPPORTED, pb::CONFIDENCE_CERTAIN,
                       "This cuBLAS no longer supports the GPU.", {facts},
                       Format("Install a build of your framework for CUDA {}.",
                              gpu.compute_capability() >= 50 ? 12 : 11),
                       std::string(kDoctor));
  }
  const FirstSupport first = FirstCublasFor(gpu.compute_capability());
  if (cublas_version >= first.cublas_version) return std::nullopt;
  const bool bundled = std::ranges::any_of(environment.libraries(), [](const pb::Library& x) {
    return x.origin() == pb::ORIGIN_WHEEL || x.origin() == pb::ORIGIN_CONDA;
  });
  return MakeVerdict(
      pb::CAUSE_LIBRARY_TOO_OLD, pb::CONFIDENCE_CERTAIN,
      "The cuBLAS that the program loaded is older than the GPU, and has no code for it.",
      {facts, environment.libraries().empty() ? "" : LibraryText(environment.libraries(0))},
      Format("Install a build of your framework for CUDA {} or later.{}", first.cuda,
             bundled ? " It brings its own cuBLAS, so the CUDA toolkit installed on the machine "
                       "does not matter."
                     : ""),
      std::string(kDoctor));
}

MaybeVerdict NoDevice(const Evidence& evidence) {
  const bool knows_stack =
      evidence.manifest.source() == pb::SOURCE_RECORDED && evidence.manifest.has_environment();
  if (evidence.observed.status() == 0 || evidence.observed.has_device() || !knows_stack)
    return std::nullopt;
  return CheckDevice(evidence.environment, evidence.observed.cublas_version());
}

MaybeVerdict LibraryTooOld(const Evidence& evidence) {
  const pb::Machine& here = evidence.report.machine();
  if (evidence.FailedWhenReplayed() && !evidence.FailedWhenRecorded())
    return CheckLibraryAge(here.environment(), GpuOf(here.environment(), 0), here.cublas_version());
  return Explains(evidence, CheckLibraryAge(evidence.environment, evidence.gpu,
                                            evidence.observed.cublas_version()));
}

MaybeVerdict MixedLibraries(const Evidence& evidence) {
  const bool fails_on_a_sound_pair = evidence.FailedWhenReplayed() &&
                                     evidence.report.has_machine() &&
                                     !CheckLibraryPair(evidence.report.machine().environment());
  if (fails_on_a_sound_pair) return std::nullopt;
  if (evidence.FailedWhenReplayed() && !evidence.FailedWhenRecorded())
    return CheckLibraryPair(evidence.report.machine().environment());
  return Explains(evidence, CheckLibraryPair(evidence.environment));
}

MaybeVerdict OutOfMemory(const Evidence& evidence) {
  const int status = evidence.observed.status();
  const bool little =
      evidence.observed.has_free_bytes() && evidence.observed.free_bytes() < kLittleMemory;
  const bool could_be = status == status::kNotInitialized || status == status::kExecutionFailed ||
                        status == status::kInternalError || IsBeforeAnyGemm(evidence);
  const bool tiny_workspace = IsClassicGemm(evidence.call.entry) && evidence.call.workspace_set &&
                              evidence.call.workspace_bytes < 16 * kKiB;
  if (status == status::kAllocFailed ? tiny_workspace && !little : !(little && could_be))
    return std::nullopt;
  const std::string free =
      evidence.observed.has_free_bytes()
          ? Format("{} of {} was free.", RoundBytes(evidence.observed.free_bytes()),
                   RoundBytes(evidence.gpu.memory_bytes()))
          : "";
  if (evidence.observed.has_free_bytes() && !little) {
    if (evidence.FailedAlone()) return std::nullopt;
    return MakeVerdict(
        pb::CAUSE_OUT_OF_MEMORY, pb::CONFIDENCE_POSSIBLE,
        "cuBLAS could not allocate memory, though the GPU's was not full just afterwards.", {free},
        "Look at the host's memory and `ulimit -v`, and for another process that took the GPU's "
        "for a moment. A replay shows whether the call fails on its own.",
        evidence.Command("replay"));
  }
  return MakeVerdict(
      pb::CAUSE_OUT_OF_MEMORY,
      little && status == status::kAllocFailed ? pb::CONFIDENCE_CERTAIN : pb::CONFIDENCE_LIKELY,
      "The GPU's memory was full, so cuBLAS could not get the little that it needs.",
      {free, evidence.observed.has_device() ? "The context was healthy." : ""},
      "Use a smaller batch, or look in nvidia-smi for other processes on the GPU. In PyTorch, one "
      "small matmul at the start lets cuBLAS take its memory first.",
      "nvidia-smi");
}

}  // namespace gemmrepro
