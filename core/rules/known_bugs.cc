#include "core/rules/known_bugs.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/call/placement.h"

namespace gemmrepro {
namespace {

bool IsInt8ToInt32InLt(const Call& part) {
  return IsLt(part.entry) && part.matrices[Role::a].type == type::kI8 &&
         part.matrices[Role::d].type == type::kI32;
}

// A heuristic that finds nothing returns success.
bool WasNotSupported(const Symptom& symptom) {
  return IsOneOf(symptom.status, status::kSuccess, status::kNotSupported);
}

bool ReadsC(const Call& part) { return UseOf(part, Role::c) == Use::kInput; }

// How many terms of k one stage holds; 0 where unknown. Stages go by such names as "64x3" and
// "64xauto", which begin with that depth.
int64_t StageDepth(const Config& config) {
  const std::string name = NameOf(Vocabulary::kStages, config[Knob::stages]);
  const size_t end = name.find('x');
  return end == std::string::npos ? 0 : ParseInteger(name.substr(0, end)).value_or(0);
}

// The end of k is lost where each split is a whole number of stages, and something is left over.
bool FitsDroppedTail(const Call& part, const Symptom& symptom) {
  if (!symptom.algorithm) return false;
  const int splits = std::max((*symptom.algorithm)[Knob::split_k], 1);
  const int64_t depth = StageDepth(*symptom.algorithm);
  return part.k() % splits > 0 && depth > 0 && part.k() / splits % depth == 0;
}

bool FitsHugeLd(const Call& part, const Symptom& /*symptom*/) {
  return std::ranges::any_of(part.matrices,
                             [](const Matrix& x) { return LinesOf(x).pitch >= 2 * kGiB; });
}

bool FitsMisalignedScale(const Call& part, const Symptom& symptom) {
  int weakest = kFullAlignment;
  for (const Role role : {Role::a_scale, Role::b_scale, Role::c_scale, Role::d_scale}) {
    if (ScaleModeOf(part, role) == scale_mode::kScalar)
      weakest = std::min(weakest, AlignmentOf(part.pointers[role].address));
  }
  return IsFp8(part.matrices[Role::a].type) && WasNotSupported(symptom) && IsOneOf(weakest, 4, 8);
}

std::vector<KnownBug> ListKnownBugs() {
  using enum Result;
  constexpr auto v = [](int major, int minor, int patch) {
    return CublasVersion(major, minor, patch);
  };
  // One set of patch releases mended several bugs of algorithm 66.
  constexpr std::string_view kPatches = "12.8.5, 12.9.2, 13.1.1, 13.2.2 and 13.3.0";
  const auto until_patches = [&](int first) -> std::vector<KnownBug::Versions> {
    return {{first, v(12, 8, 5)},
            {v(12, 9, 0), v(12, 9, 2)},
            {v(13, 0, 0), v(13, 1, 1)},
            {v(13, 2, 0), v(13, 2, 2)}};
  };
  return {
      {.id = "6580689",
       .summary =
           "algorithm 66 with split-K drops the end of k when k is no multiple of the split count",
       .fixed_in = "13.8.0",
       .affected = {{v(12, 6, 3), v(13, 8, 0)}},
       .gpu_majors = {9, 10, 11},
       .algorithm = 66,
       .results = {kWrongResult},
       .fits = FitsDroppedTail},
      {.id = "CUB-9572",
       .summary = "algorithm 66 overflows on a leading dimension of 2 GiB or more",
       .fixed_in = kPatches,
       .affected = until_patches(v(12, 6, 3)),
       .gpu_majors = {9, 10, 11},
       .algorithm = 66,
       .results = {kWrongResult, kDeviceFault, kNonFinite},
       .fits = FitsHugeLd},
      {.id = "CUB-9627",
       .summary = "algorithm 66 hangs on FP8 with beta other than 0 and a C scale of 0",
       .fixed_in = kPatches,
       .affected = until_patches(v(12, 0, 0)),
       .gpu_majors = {9},
       .results = {kHang},
       .fits =
           [](const Call& part, const Symptom& /*symptom*/) {
             return IsFp8(part.matrices[Role::a].type) && ReadsC(part) &&
                    part.pointers[Role::c_scale];
           }},
      {.id = "5728938",
       .summary = "an FP8 scalar scale that is not aligned to 16 bytes is wrongly refused",
       .fixed_in = "13.2.1 (CUDA 13.1 Update 1)",
       .affected = {{v(12, 9, 0), v(13, 2, 1)}},
       .results = {kBadStatus, kNoAlgorithm},
       .fits = FitsMisalignedScale},
      {.id = "5541380",
       .summary = "cuBLASLt refuses int8 to int32 with n above 65,536, or in a batch",
       .fixed_in = "13.2.0",
       .affected = {{v(13, 0, 2), v(13, 2, 0)}},
       .results = {kBadStatus, kNoAlgorithm},
       .fits =
           [](const Call& part, const Symptom& symptom) {
             return IsInt8ToInt32InLt(part) && WasNotSupported(symptom) &&
                    (part.n() > 65536 || part.batch() > 1);
           }},
      {.id = "5845724",
       .summary = "cuBLASLt gives a wrong result when C is broadcast with ldc = 0",
       .fixed_in = "13.3.0",
       .affected = {{v(13, 0, 0), v(13, 3, 0)}},
       .results = {kWrongResult},
       .fits =
           [](const Call& part, const Symptom& /*symptom*/) {
             return ShapeOf(part, Role::c).ld == 0 && ReadsC(part);
           }},
      {.id = "CUB-9577",
       .summary = "cuBLASLt misses some checks of pointer alignment",
       .fixed_in = "13.3.0",
       .affected = {{v(13, 0, 0), v(13, 3, 0)}},
       .results = {kDeviceFault},
       .fits =
           [](const Call& part, const Symptom& symptom) {
             return IsLt(part.entry) && symptom.cuda_error == cuda_error::kMisalignedAddress;
           }},
      {.id = "CUB-9942",
       .summary = "cuBLASLt reads unsupported inputs as f32 when it computes and writes f32",
       .fixed_in = "13.6.0",
       .affected = {{v(13, 0, 0), v(13, 6, 0)}}},
      {.id = "5720478",
       .summary = "emulated ZGEMM overflows when 2mn + m passes 2^32",
       .fixed_in = "13.3.0",
       .affected = {{v(13, 1, 0), v(13, 3, 0)}},
       .results = {kWrongResult, kDeviceFault},
       .fits =
           [](const Call& part, const Symptom& /*symptom*/) {
             const int64_t reach = Plus(Times(2, Times(part.m(), part.n())), part.m());
             return part.matrices[Role::a].type == type::kC64 && UsesFixedPoint(part) &&
                    reach > UINT32_MAX;
           }},
      {.id = "CUB-8874",
       .summary = "cuBLASLt gives a wrong int8 to int32 result in plain orders",
       .fixed_in = "13.0.2 (CUDA 13.0 Update 1)",
       .affected = {{v(13, 0, 0), v(13, 0, 2)}},
       .results = {kWrongResult},
       .fits =
           [](const Call& part, const Symptom& /*symptom*/) {
             return IsInt8ToInt32InLt(part) && !order::IsTiled(part.matrices[Role::a].order);
           }},
      {.id = "CUB-8911",
       .summary = "an uninitialized layout of C is dereferenced",
       .fixed_in = "13.1.0",
       .affected = {{v(13, 0, 0), v(13, 1, 0)}}},
      {.id = "5807900",
       .summary = "algorithm 66 gives a wrong result beside another kernel that uses tensor memory",
       .fixed_in = kPatches,
       .affected = until_patches(v(12, 8, 0)),
       .gpu_majors = {10, 11}},
      {.id = "6040940",
       .summary = "a batch with a broadcast input reads out of bounds",
       .fixed_in = "13.6.1",
       .affected = {{v(13, 1, 0), v(13, 6, 1)}},
       .gpu_majors = {12}},
      {.id = "6059292",
       .summary = "algorithm 66 ignores D's scale with NVFP4",
       .fixed_in = "13.4.1",
       .affected = {{v(13, 4, 0), v(13, 4, 1)}},
       .gpu_majors = {10, 11}},
      {.id = "6288786",
       .summary =
           "a heuristic query returns INTERNAL_ERROR while a blocking stream is being captured",
       .fixed_in = "13.6.1",
       .affected = {{v(13, 5, 1), v(13, 6, 1)}}},
      {.id = "6435705",
       .summary = "some products with m or n of 1 are wrongly refused",
       .fixed_in = "13.6.1",
       .affected = {{v(13, 5, 1), v(13, 6, 1)}}},
  };
}

bool Affects(const KnownBug& bug, int version, int capability) {
  const bool on_this_gpu =
      bug.gpu_majors.empty() || std::ranges::count(bug.gpu_majors, capability / 10) > 0;
  return on_this_gpu && std::ranges::any_of(bug.affected, [&](const KnownBug::Versions& range) {
           return version >= range.first && version < range.fixed;
         });
}

bool FitsAPart(const KnownBug& bug, const Call& call, const Symptom& symptom) {
  return AnyPart(call, [&](const Call& part) { return bug.fits(part, symptom); });
}

// The bug of one algorithm must be of the one that ran, and must account for every failure of it.
// It does not explain a call that no configuration gets right.
bool ExplainsTheAlgorithms(const KnownBug& bug, const Call& call, const Symptom& symptom) {
  if (!bug.algorithm) return true;
  if (!symptom.algorithm || (*symptom.algorithm)[Knob::id] != *bug.algorithm) return false;
  const std::vector<Config>& failing = symptom.failing_configurations;
  const auto is_its_own = [&](const Config& x) { return x[Knob::id] == *bug.algorithm; };
  if (!symptom.some_configuration_passes && !std::ranges::all_of(failing, is_its_own)) return false;
  return std::ranges::all_of(failing, [&](const Config& config) {
    return !is_its_own(config) ||
           FitsAPart(bug, call, {symptom.result, symptom.status, symptom.cuda_error, config});
  });
}

}  // namespace

std::vector<const KnownBug*> KnownBugsOf(int version, int capability) {
  // Never destroyed: inside a recorded program, calls arrive until the very end.
  static const auto* all = new std::vector<KnownBug>(ListKnownBugs());
  std::vector<const KnownBug*> bugs;
  for (const KnownBug& bug : *all) {
    if (Affects(bug, version, capability)) bugs.push_back(&bug);
  }
  return bugs;
}

const KnownBug* MatchKnownBug(const Call& call, const Symptom& symptom, int version,
                              int capability) {
  for (const KnownBug* bug : KnownBugsOf(version, capability)) {
    if (std::ranges::count(bug->results, symptom.result) > 0 && FitsAPart(*bug, call, symptom) &&
        ExplainsTheAlgorithms(*bug, call, symptom))
      return bug;
  }
  return nullptr;
}

}  // namespace gemmrepro
