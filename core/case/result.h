#pragma once

#include <cstdint>

namespace gemmrepro {

// What became of a trial. The numbers are those of the schema's Result, which describes each.
enum class Result : uint8_t {
  kNotRun,
  kPassed,
  kBadStatus,
  kNoAlgorithm,
  kWrongResult,
  kNonFinite,
  kOverrun,
  kDeviceFault,
  kCrash,
  kHang,
  kInvalid,
  kNotJudged,
  kImpossible,
  kRejected,
};

// The one definition of failure. What is neither a failure nor a pass has decided nothing.
constexpr bool IsFailure(Result result) {
  switch (result) {
    case Result::kBadStatus:
    case Result::kNoAlgorithm:
    case Result::kWrongResult:
    case Result::kNonFinite:
    case Result::kOverrun:
    case Result::kDeviceFault:
    case Result::kCrash:
    case Result::kHang:
    case Result::kInvalid:
      return true;
    case Result::kNotRun:
    case Result::kPassed:
    case Result::kNotJudged:
    case Result::kImpossible:
    case Result::kRejected:
      break;
  }
  return false;
}

}  // namespace gemmrepro
