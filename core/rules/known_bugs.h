// The issues that NVIDIA lists in its CUDA release notes and cuBLAS patch notes. They label a
// finding and warn the guard, and never steer a search.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/call/call.h"
#include "core/case/result.h"

namespace gemmrepro {

// How a call failed.
struct Symptom {
  Result result = Result::kNotRun;
  int status = status::kSuccess;
  int cuda_error = 0;
  std::optional<Config> algorithm;  // The one that ran, where known.
  std::optional<Role> bad_output;   // The first output of a wrong result that is wrong.
  bool leaves_output_unwritten = false;
  bool is_under_mps = false;
  // Of the configurations that a search has tried: those that failed in this way, and whether any
  // passed.
  std::vector<Config> failing_configurations;
  bool some_configuration_passes = false;
};

struct KnownBug {
  struct Versions {
    int first = 0;          // 0 where NVIDIA does not say.
    int fixed = INT32_MAX;  // The first that has the fix.
  };

  std::string_view id;
  std::string_view summary;
  std::string_view fixed_in;  // Empty where no fix is known.
  std::vector<Versions> affected;
  std::vector<int> gpu_majors;   // Of compute capability. Empty where NVIDIA names no GPU.
  std::optional<int> algorithm;  // The one id that it affects, where NVIDIA names one.
  // A bug with no results is listed, and never matched.
  std::vector<Result> results;
  // Whether the rest of the evidence fits, for the call or for one of its groups.
  bool (*fits)(const Call& part, const Symptom& symptom) = nullptr;
};

// All of them, from known_bug_list.cc.
std::vector<KnownBug> ListKnownBugs();
// Those that this version of cuBLAS may have on this GPU. One with no first version counts only for
// the major that has its fix, and the one before.
std::vector<const KnownBug*> KnownBugsOf(int version, int capability);

// Whether one of them says that the call may hang, under any algorithm.
bool MayHang(const Call& call, int version, int capability);

// The one among them that the failure fits, or null.
const KnownBug* MatchKnownBug(const Call& call, const Symptom& symptom, int version,
                              int capability);

}  // namespace gemmrepro
