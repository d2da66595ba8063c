// What a pasted text shows. It is the evidence of a failure that nobody recorded.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "proto/bundle.pb.h"
#include "replay/diagnose/cause.pb.h"

namespace gemmrepro {

// Something that a text reports, beside cuBLAS's own failure.
enum class Sign : uint8_t {
  kIndexAssert,  // An index or a token is out of range.
  kLabelAssert,
  kAssert,
  kIndexError,  // Of Python, as when the program was tried on the CPU.
  kShapesDiffer,
  kIllegalParameter,
  kFault,
  kMisalignedFault,
  kOutOfMemory,
  kTellsOfFullMemory,  // In words that may be the writer's own.
  kNoGpu,
  kDriverTooOld,
  kBadHardware,
  kKernelTimeout,
  kCollectiveTimeout,
  kNoKernelImage,
  kBuildLacksGpu,
  kLibraryNotFound,
  kSymbolNotFound,
  kHalvesDiffer,  // It is libcublas itself that lacks a symbol.
  kCapture,
  kFork,
  kDivisionByZero,
  kSegmentationFault,
  kFrameOfCublas,  // In a backtrace.
  kTiledInt8,      // Releases of bitsandbytes that use the tiled int8 orders.
  kImitation,      // Of cuBLAS, on another maker's GPU.
  kNotDeterministic,
  kNamesCublas,
  kDeniedError,  // Its author names an error only to deny it.
  kFp8,
  kBf16,
  kWindows,
  kWsl,
  kLinux,
};

struct Sighting {
  int64_t order = 0;        // Among all that was found.
  std::string phrase;       // What the text says, in gemmrepro's spelling.
  std::string source;       // A CUDA source file that its line names. May be empty.
  bool is_doubted = false;  // Its author may mean that it did not happen.
};

// A product of a matrix and a vector, which cannot be replayed.
struct Gemv {
  int64_t rows = 0;
  int64_t cols = 0;
};

enum class System : uint8_t { kUnknown, kLinux, kWindows };

struct Clues {
  // cuBLAS's first failure.
  struct Failure {
    int64_t order = 0;
    std::optional<int32_t> status;
    std::string function;  // May be empty.
  };
  std::optional<Failure> failure;
  std::set<int32_t> later_statuses;
  std::string logged_reason;  // Of cuBLASLt, for a refusal.
  // That call, if the text has its shape, and how many distinct calls the text has in all.
  std::optional<pb::Manifest> call;
  int64_t calls = 0;
  std::optional<Gemv> gemv;

  // Of a report of gemmrepro's that was pasted without its bundle.
  std::optional<std::pair<pb::Cause, pb::Confidence>> quoted_verdict;

  std::map<Sign, Sighting> signs;  // The first of each, or the first that is not doubted.
  std::string program;
  std::string program_version;

  // A text may tell of several machines and attempts, so each of these can have several values.
  // Versions of CUDA are major * 100 + minor.
  std::map<std::string, int> gpus;  // With their compute capabilities.
  std::set<int> built_for;          // The CUDA of the program's build.
  std::set<int> built_for_at_most;  // What an old version of a framework implies.
  std::set<int> toolkits;           // The CUDA that is installed beside it.
  std::set<int> driver_runs;        // The newest CUDA that the driver runs.
  std::set<int> cublas_versions;    // As CublasVersion() makes them.
  int missing_major = 0;            // Of a library that could not be loaded; 0 if it is not known.

  const Sighting* Find(Sign sign) const {
    const auto found = signs.find(sign);
    return found == signs.end() ? nullptr : &found->second;
  }
  bool Has(Sign sign) const { return signs.contains(sign); }
  int32_t Status() const { return failure ? failure->status.value_or(0) : 0; }
  System OnWhatSystem() const {
    if (Has(Sign::kWsl)) return System::kLinux;
    if (Has(Sign::kWindows) == Has(Sign::kLinux)) return System::kUnknown;
    return Has(Sign::kWindows) ? System::kWindows : System::kLinux;
  }
};

}  // namespace gemmrepro
