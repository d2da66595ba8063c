#include "replay/diagnose/stack.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/rules/architecture.h"
#include "proto/read/queries.h"

namespace gemmrepro {
namespace {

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

}  // namespace

std::optional<StackProblem> CheckDevice(const pb::Environment& environment, int cublas_version) {
  const auto problem = [](auto what) {
    return StackProblem{pb::CAUSE_NO_DEVICE, pb::CONFIDENCE_CERTAIN, std::move(what)};
  };
  if (!environment.driver_loaded()) return problem(stack::NoDriver{environment.container()});
  if (environment.init_error() != 0) {
    stack::NoUsableGpu what{.init_error = environment.init_error()};
    for (const pb::Pair& variable : environment.variables()) {
      if (variable.name() == "CUDA_VISIBLE_DEVICES") what.visible_devices = variable.value();
    }
    return problem(what);
  }
  const int cuda_major = environment.driver_cuda_version() / 1000;
  if (cuda_major == 0 || cuda_major >= MajorOfVersion(cublas_version)) return std::nullopt;
  return problem(stack::DriverTooOld{cuda_major, cublas_version});
}

std::optional<StackProblem> CheckLibraryAge(const pb::Environment& environment, const pb::Gpu& gpu,
                                            int cublas_version) {
  const int capability = gpu.compute_capability();
  if (cublas_version <= 0 || capability <= 0) return std::nullopt;
  if (capability < OldestCapabilityOf(cublas_version)) {
    return StackProblem{pb::CAUSE_UNSUPPORTED, pb::CONFIDENCE_CERTAIN,
                        stack::GpuTooOld{gpu, cublas_version}};
  }
  if (cublas_version >= FirstCublasFor(capability).cublas_version) return std::nullopt;
  stack::LibraryTooOld what{gpu, cublas_version};
  for (const pb::Library& library : environment.libraries()) {
    if (!what.library) what.library = library;
    what.comes_with_framework |= IsOneOf(library.origin(), pb::ORIGIN_WHEEL, pb::ORIGIN_CONDA);
  }
  const pb::Confidence confidence =
      HoldsPtxForNewerGpus(cublas_version) ? pb::CONFIDENCE_POSSIBLE : pb::CONFIDENCE_CERTAIN;
  return StackProblem{pb::CAUSE_LIBRARY_TOO_OLD, confidence, std::move(what)};
}

// A process may hold several majors of cuBLAS. Each libcublas pairs with the libcublasLt of its
// own.
std::optional<StackProblem> CheckLibraryPair(const pb::Environment& environment) {
  std::map<std::string, const pb::Library*> lt_of_major;
  for (const pb::Library& library : environment.libraries()) {
    if (library.name() == "libcublasLt") lt_of_major.emplace(MajorOf(library), &library);
  }
  for (const pb::Library& blas : environment.libraries()) {
    const pb::Library* lt = lt_of_major[MajorOf(blas)];
    if (blas.name() == "libcublas" && lt != nullptr && AreOfDifferentReleases(blas, *lt))
      return StackProblem{pb::CAUSE_MIXED_LIBRARIES, pb::CONFIDENCE_LIKELY,
                          stack::MixedPair{blas, *lt}};
  }
  return std::nullopt;
}

std::optional<StackProblem> CheckMachine(const pb::Hello& machine) {
  const pb::Environment& environment = machine.environment();
  std::optional<StackProblem> problem = CheckDevice(environment, machine.cublas_version());
  if (problem || !machine.no_gpu().empty()) return problem;
  problem = CheckLibraryAge(environment, GpuOf(environment, 0), machine.cublas_version());
  if (problem && problem->confidence == pb::CONFIDENCE_CERTAIN) return problem;
  const std::optional<StackProblem> mixed = CheckLibraryPair(environment);
  return mixed ? mixed : problem;
}

}  // namespace gemmrepro
