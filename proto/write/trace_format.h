// The layout of a .gemmtrace file, which docs/format.md specifies: a header, and then entries. An
// entry is its kind, its size as a varint, its bytes, and a check.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/oracle/fingerprint_jobs.h"

namespace gemmrepro {

inline constexpr std::string_view kTraceExtension = ".gemmtrace";
inline constexpr uint16_t kTraceFormat = 1;
inline constexpr size_t kMostTraceEntryBytes = 1 << 20;

struct TraceHeader {
  std::array<char, 16> magic = {'g', 'e', 'm', 'm', 'r', 'e', 'p', 'r',
                                'o', ' ', 't', 'r', 'a', 'c', 'e', '\n'};
  uint16_t format = kTraceFormat;
  uint16_t oldest_format = 1;  // Whose readers understand this file.
};

// A reader passes over a kind that it does not know.
enum class TraceEntry : uint8_t {
  kProcess = 1,      // A TracedProcess. It comes first.
  kEnvironment = 2,  // It holds for the calls that are defined after it.
  // Each of these three defines the next number of its kind, counting from 1.
  kKernelName = 3,
  kPlace = 4,  // A TracedPlace.
  kCall = 5,   // A TracedCall.
  kGemm = 6,   // Four varints, and the six fingerprints.
  kGap = 7,    // A varint: how many GEMMs are missing here.
  kEnd = 8,    // The process ended in good order.
};

// It depends on where the entry begins, so that one which has moved is noticed too.
uint32_t CheckOfTraceEntry(uint64_t offset, TraceEntry kind, std::string_view bytes);

// Makes the bytes of one trace, from its header on.
class TraceEncoder {
 public:
  TraceEncoder();

  void Add(TraceEntry kind, std::string_view bytes);
  void AddGemm(const TracedGemm& gemm);
  void AddGap(int64_t gemms);

  // What has been made, and not yet taken.
  std::string_view waiting() const { return waiting_; }
  void Take(size_t bytes);
  uint64_t size() const { return taken_ + waiting_.size(); }

 private:
  std::string waiting_;
  uint64_t taken_ = 0;
};

}  // namespace gemmrepro
